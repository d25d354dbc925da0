//! Where a register is accessed, by instruction and by block, and which blocks it merely passes through.

use crate::analysis::{Frequency, LiveRange, Segment, Slot, Slots};
use crate::mir::{BlockId, VirtReg};
use crate::passes::greedy::State;

/// A stretch of a block in which the register is live and accessed. A block with a hole in its liveness has two.
#[derive(Clone, Copy)]
pub struct UseBlock {
    pub block: BlockId,
    pub first: Slot,
    /// The last access, or where the range ends if it is not live out.
    pub last: Slot,
    pub has_def: bool,
    pub live_in: bool,
    pub live_out: bool,
}

pub struct Uses {
    pub reg: VirtReg,
    /// Sorted, with one for each instruction.
    pub slots: Vec<Slot>,
    /// In layout order.
    pub blocks: Vec<UseBlock>,
    /// The blocks where it is live without an access.
    pub through: Vec<BlockId>,
}

/// Each block in which `range` is live, in layout order, with the segments that reach into it.
pub fn live_blocks<'a>(slots: &'a Slots, range: &'a LiveRange) -> impl Iterator<Item = (BlockId, &'a [Segment])> {
    let (mut segments, mut passed) = (&range.segments[..], None);
    std::iter::from_fn(move || {
        let start = segments.first()?.start;
        let block = slots.block_at(passed.map_or(start, |passed| start.max(passed)));
        let end = slots.end(block);
        let inside = &segments[..segments.iter().take_while(|segment| segment.start < end).count()];
        segments = &segments[inside.len() - usize::from(inside.last()?.end > end)..];
        passed = Some(end);
        Some((block, inside))
    })
}

impl Uses {
    pub fn of(state: &State, reg: VirtReg) -> Uses {
        let (range, slots) = (&state.interval(reg).main, &state.liveness.slots);
        let defs = range.values().map(|(_, def)| def).filter(|def| !def.is_base());
        let reads = state.function.uses(reg).filter(|read| !read.operand.is_undef());
        let mut accesses: Vec<Slot> = defs.chain(reads.map(|read| slots.of(read.inst).reg())).collect();
        accesses.sort_unstable();
        accesses.dedup_by(|later, kept| later.is_same_inst(*kept));
        let mut uses = Uses { reg, slots: Vec::new(), blocks: Vec::new(), through: Vec::new() };
        let mut left = &accesses[..];
        for (block, segments) in live_blocks(slots, range) {
            let end = slots.end(block);
            let (inside, later) = left.split_at(left.iter().take_while(|&&slot| slot < end).count());
            left = later;
            match inside.first().zip(inside.last()) {
                Some((&first, &last)) => {
                    let live_in = segments[0].start <= slots.start(block);
                    let stretch = UseBlock { block, first, last, has_def: !live_in, live_in, live_out: true };
                    uses.add_stretches(stretch, segments, end);
                }
                None => uses.through.push(block),
            }
        }
        uses.slots = accesses;
        uses
    }

    fn add_stretches(&mut self, mut stretch: UseBlock, segments: &[Segment], block_end: Slot) {
        for pair in segments.windows(2) {
            if pair[0].end < pair[1].start {
                self.blocks.push(UseBlock { last: pair[0].end, live_out: false, ..stretch });
                (stretch.first, stretch.live_in) = (pair[1].start, false);
            }
            stretch.has_def = true;
        }
        if let Some(last) = segments.last().filter(|last| last.end < block_end) {
            (stretch.last, stretch.live_out) = (last.end, false);
        }
        self.blocks.push(stretch);
    }

    pub fn live_block_count(&self) -> usize {
        self.through.len() + self.blocks.chunk_by(|first, second| first.block == second.block).count()
    }

    /// One load or store in each block with an access, and both where a value comes in and another leaves.
    pub fn spill_cost(&self, state: &State) -> Frequency {
        let cost = |stretch: &UseBlock| {
            let once = state.frequencies[stretch.block];
            if stretch.live_in && stretch.live_out && stretch.has_def { once + once } else { once }
        };
        self.blocks.iter().map(cost).sum()
    }

    /// Whether it is accessed in just two places, one of which updates it at the end of a loop.
    pub fn looks_like_loop_counter(&self, state: &State) -> bool {
        let is_latch = |block: BlockId| {
            let successors = state.function.block(block).successors();
            state.loops.innermost(block).is_some_and(|id| successors.contains(&state.loops[id].header))
        };
        let updates = |stretch: &UseBlock| stretch.live_in && stretch.live_out && stretch.has_def;
        self.blocks.len() == 2 && self.blocks.iter().any(|stretch| updates(stretch) && is_latch(stretch.block))
    }

    /// Whether giving a stretch a register of its own is progress. For one instruction it is only if that frees the
    /// rest of the range from a narrow class.
    pub fn is_worth_isolating(&self, state: &State, stretch: &UseBlock, is_restricted: bool) -> bool {
        let slot = stretch.first;
        if !slot.is_same_inst(stretch.last) {
            return true;
        }
        let inst = state.liveness.slots.inst_at(slot).map(|inst| state.function.inst(inst));
        let is_copy = inst.is_some_and(|inst| inst.copy_operands().is_some() || inst.is_copy_like());
        // An end that an earlier split made would be isolated again and again.
        let original = &state.interval(state.original(self.reg)).main;
        let is_original_end = match original.segment_at(slot) {
            Some(segment) => segment.start == slot,
            None => original.segment_before(slot).is_some(),
        };
        is_restricted && (stretch.live_in && stretch.live_out || !is_copy && is_original_end)
    }
}

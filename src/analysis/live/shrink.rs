//! Cutting live ranges back: to the reads that remain, or from a given point on.

use super::compute::{access_slot, mark_dead_values};
use super::{LiveInterval, LiveRange, Liveness, Segment, Slot, Slots, SubRange, ValueId};
use crate::mir::{BlockId, Function, InstId, Mention, VirtReg};
use crate::target::LaneMask;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

impl LiveRange {
    /// Keeps each value only from its def to the given reads. Values stay, even with no read.
    pub fn shrink_to(&mut self, function: &Function, slots: &Slots, reads: impl Iterator<Item = Slot>) {
        let needed_at = |read: Slot| {
            let until = if read.is_base() {
                read
            } else {
                self.query(read).value_defined().map_or(read.reg(), |new| self.def(new))
            };
            self.segment_before(until).map(|segment| (until, segment.value))
        };
        let mut pending: SmallVec<[(Slot, ValueId); 16]> = reads.filter_map(needed_at).collect();
        let mut segments: SmallVec<[Segment; 2]> =
            self.values().map(|(value, def)| Segment { start: def, end: def.dead(), value }).collect();
        let mut left = FixedBitSet::new();
        while let Some((end, value)) = pending.pop() {
            let block = slots.block_ending_at(end);
            let (block_start, def) = (slots.start(block), self.def(value));
            let start = if block_start < def && def < end { def } else { block_start };
            // The walk mostly goes to the block just above, so this leaves few segments to sort.
            match segments.last_mut().filter(|last| last.value == value && start <= last.start && last.start <= end) {
                Some(last) => (last.start, last.end) = (start, last.end.max(end)),
                None => segments.push(Segment { start, end, value }),
            }
            if start == block_start {
                left.grow(function.block_count());
                for &predecessor in function.block(block).predecessors().iter().filter(|from| !left.put(from.index())) {
                    let exit = slots.end(predecessor);
                    pending.extend(self.value_before(exit).map(|value| (exit, value)));
                }
            }
        }
        segments.sort_unstable_by_key(|segment| segment.start.number());
        self.segments = segments;
        self.fuse_from(0);
    }

    /// Removes the value that is live just after `from`, wherever it flows from there.
    /// Adds to `ends` the points that it reached, to which another value can then be extended.
    pub fn prune(&mut self, function: &Function, slots: &Slots, from: Slot, ends: &mut Vec<Slot>) {
        let query = self.query(from);
        let Some(value) = query.value_out_or_dead else { return };
        let mut visited = FxHashSet::default();
        let mut pending = SmallVec::<[BlockId; 8]>::new();
        let mut next = query.end.map(|end| (slots.block_at(from), from, end));
        while let Some((block, start, end)) = next {
            let end = end.min(slots.end(block));
            self.remove_span(start, end);
            ends.push(end);
            if end == slots.end(block) {
                pending.extend(function.block(block).successors().iter().rev().copied());
            }
            next = std::iter::from_fn(|| pending.pop()).filter(|&block| visited.insert(block)).find_map(|block| {
                let query = self.query(slots.start(block));
                Some((block, slots.start(block), query.end.filter(|_| query.value_in == Some(value))?))
            });
        }
    }
}

fn read_slots(function: &Function, slots: &Slots, reads: impl Iterator<Item = Mention>) -> impl Iterator<Item = Slot> {
    let reads = reads.filter(|read| read.operand.reads() && slots.find(read.inst).is_some());
    reads.map(|read| access_slot(function, slots, read))
}

impl SubRange {
    /// Shrinks to the reads of these lanes of `reg`, and drops values that meet but are never read.
    pub fn shrink(&mut self, function: &Function, slots: &Slots, reg: VirtReg) {
        let reads = function.uses(reg).filter(|read| read.operand.sub.lanes().overlaps(self.lanes));
        let range = &mut self.range;
        range.shrink_to(function, slots, read_slots(function, slots, reads));
        range.segments.retain(|segment| {
            let is_unread_phi = segment.start.is_base() && segment.end == segment.start.dead();
            if is_unread_phi {
                range.defs[segment.value.index()] = None;
            }
            !is_unread_phi
        });
    }
}

impl LiveInterval {
    /// Shrinks the main range and those of `lanes` to the reads that remain, and sets the dead and undef flags that follow.
    ///
    /// Returns whether the interval may have come apart. Instructions whose results are now all dead go to `dead`.
    pub fn shrink(
        &mut self,
        function: &mut Function,
        slots: &Slots,
        (reg, lanes): (VirtReg, LaneMask),
        dead: &mut Vec<InstId>,
    ) -> bool {
        let chosen = self.subranges.iter_mut().filter(|subrange| subrange.lanes.overlaps(lanes));
        chosen.for_each(|subrange| subrange.shrink(function, slots, reg));
        self.remove_empty_subranges();
        let is_read = |mention: &Mention| mention.operand.is_use() || function.inst(mention.inst).reads_virtual(reg);
        self.main.shrink_to(function, slots, read_slots(function, slots, function.mentions(reg).filter(is_read)));
        mark_dead_values(function, slots, reg, &mut self.main, |inst| dead.push(inst))
    }
}

impl Liveness {
    /// [`LiveInterval::shrink`] for all of a register's interval.
    pub fn shrink(&mut self, function: &mut Function, reg: VirtReg, dead: &mut Vec<InstId>) -> bool {
        self.ensure(function, reg);
        self.intervals[reg].shrink(function, &self.slots, (reg, LaneMask::ALL), dead)
    }
}

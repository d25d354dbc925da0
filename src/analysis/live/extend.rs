//! Extending a live range backward from a read to its defs, with a new value where different ones meet.

use super::{LiveRange, Segment, Slot, Slots, ValueId};
use crate::analysis::Dominators;
use crate::mir::{BlockId, Function, IdVec};
use smallvec::SmallVec;

/// A function's control flow, as live ranges see it.
#[derive(Clone, Copy)]
pub struct Flow<'a> {
    pub function: &'a Function,
    pub slots: &'a Slots,
    pub dominators: &'a Dominators,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reaching {
    /// Whatever enters the block, which is not known yet.
    Pending,
    Undefined,
    Value(ValueId),
}

#[derive(Clone, Copy, Default)]
struct BlockFacts {
    /// The facts hold only if this is the extender's.
    generation: u32,
    at_exit: Option<Reaching>,
    /// Whether a def reaches the block's start on some path.
    is_defined_on_entry: bool,
    /// The last search that asked for the value at the block's start.
    search: u32,
}

/// A block that the range must be live into.
#[derive(Clone, Copy)]
struct Entering {
    block: BlockId,
    /// Where the range ends, if not at the block's end.
    until: Option<Slot>,
    value: Option<ValueId>,
    has_phi: bool,
}

/// Remembers what leaves each block, so it serves one range until [`Extender::reset`].
#[derive(Default)]
pub struct Extender {
    facts: IdVec<BlockId, BlockFacts>,
    generation: u32,
    search: u32,
    entering: Vec<Entering>,
}

/// Whether one of the sorted `undefs` is from `start` up to `end`.
fn has_undef(undefs: &[Slot], start: Slot, end: Slot) -> bool {
    undefs.get(undefs.partition_point(|&undef| undef < start)).is_some_and(|&undef| undef < end)
}

/// What reaches `until` from within its block. A value that does is extended to there.
#[inline]
fn reach_in_block(range: &mut LiveRange, undefs: &[Slot], block_start: Slot, until: Slot) -> Reaching {
    let position = range.count_starting_before(until).checked_sub(1);
    let position = position.filter(|&position| range.segments[position].end > block_start);
    if has_undef(undefs, position.map_or(block_start, |position| range.segments[position].end), until) {
        return Reaching::Undefined;
    }
    let Some(position) = position else { return Reaching::Pending };
    range.lengthen(position, until);
    Reaching::Value(range.segments[position].value)
}

impl Extender {
    pub fn reset(&mut self) {
        self.generation += 1;
        self.entering.clear();
    }

    fn facts(&mut self, block: BlockId) -> &mut BlockFacts {
        let facts = self.facts.grown_to(block);
        if facts.generation != self.generation {
            *facts = BlockFacts { generation: self.generation, ..BlockFacts::default() };
        }
        facts
    }

    /// Makes `range` live up to `until`, on every path from a def that passes none of the sorted `undefs`.
    #[inline]
    pub fn extend(&mut self, flow: Flow, range: &mut LiveRange, until: Slot, undefs: &[Slot]) {
        let block = flow.slots.block_ending_at(until);
        if reach_in_block(range, undefs, flow.slots.start(block), until) == Reaching::Pending {
            self.extend_across_blocks(flow, range, block, until, undefs);
        }
    }

    fn extend_across_blocks(
        &mut self,
        flow: Flow,
        range: &mut LiveRange,
        block: BlockId,
        until: Slot,
        undefs: &[Slot],
    ) {
        self.search += 1;
        self.entering.clear();
        self.add_live_in(block, Some(until));
        let (mut sole_value, mut has_several, mut has_undefined_path) = (None, false, false);
        let mut next = 0;
        while let Some(&Entering { block: current, .. }) = self.entering.get(next) {
            next += 1;
            let predecessors = flow.function.block(current).predecessors();
            has_undefined_path |= predecessors.is_empty();
            for &predecessor in predecessors {
                let known = self.facts(predecessor).at_exit;
                let (start, end) = flow.slots.bounds(predecessor);
                let reaching = known.unwrap_or_else(|| reach_in_block(range, undefs, start, end));
                self.facts(predecessor).at_exit = Some(reaching);
                match reaching {
                    Reaching::Value(value) => {
                        has_several |= sole_value.replace(value).is_some_and(|other| other != value)
                    }
                    Reaching::Undefined => has_undefined_path = true,
                    // An earlier search found that no def reaches it.
                    Reaching::Pending if known.is_some() => {
                        has_undefined_path |= self.facts(predecessor).search != self.search;
                    }
                    Reaching::Pending if predecessor == block => self.entering[0].until = None,
                    Reaching::Pending => self.add_live_in(predecessor, None),
                }
            }
        }
        if self.entering.len() > 4 {
            self.entering.sort_unstable_by_key(|entering| entering.block);
        }
        if sole_value.is_none() || has_undefined_path {
            self.drop_undefined_blocks(flow.function);
        } else if !has_several {
            self.entering.iter_mut().for_each(|entering| entering.value = sole_value);
            return self.add_segments(flow.slots, range);
        }
        self.resolve(flow, range);
    }

    /// Keeps the blocks that some def reaches.
    fn drop_undefined_blocks(&mut self, function: &Function) {
        let mut entering = std::mem::take(&mut self.entering);
        let mut reached = Vec::new();
        for &Entering { block, .. } in &entering {
            let mut predecessors = function.block(block).predecessors().iter();
            if predecessors.any(|&predecessor| matches!(self.facts(predecessor).at_exit, Some(Reaching::Value(_)))) {
                reached.push(block);
            }
        }
        let search = self.search;
        while let Some(block) = reached.pop() {
            let facts = self.facts(block);
            let is_news = facts.search == search && !std::mem::replace(&mut facts.is_defined_on_entry, true);
            if is_news && facts.at_exit == Some(Reaching::Pending) {
                reached.extend(function.block(block).successors());
            }
        }
        entering.retain(|entering| self.facts(entering.block).is_defined_on_entry);
        self.entering = entering;
    }

    /// States that `value` leaves `block`. With `None`, whatever enters the block leaves it.
    pub fn set_live_out(&mut self, block: BlockId, value: Option<ValueId>) {
        self.facts(block).at_exit = Some(value.map_or(Reaching::Pending, Reaching::Value));
    }

    /// Asks [`Extender::resolve`] to make the range live from the block's start to `until`, or else to its end.
    pub fn add_live_in(&mut self, block: BlockId, until: Option<Slot>) {
        self.facts(block).search = self.search;
        self.entering.push(Entering { block, until, value: None, has_phi: false });
    }

    /// Finds the value that enters each block that was asked for: its dominator's, or a new one where others meet.
    pub fn resolve(&mut self, flow: Flow, range: &mut LiveRange) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for position in 0..self.entering.len() {
                let Entering { block, until, has_phi, .. } = self.entering[position];
                if has_phi || !flow.dominators.is_reachable(block) {
                    continue;
                }
                let (value, has_phi) = match self.inherited(flow, range, block) {
                    Some(Reaching::Value(value)) => (value, false),
                    Some(_) => continue,
                    None => (range.new_value(flow.slots.start(block)), true),
                };
                self.entering[position] = Entering { block, until, value: Some(value), has_phi };
                let leaving = Some(Reaching::Value(value));
                changed |= has_phi;
                changed |= until.is_none() && std::mem::replace(&mut self.facts(block).at_exit, leaving) != leaving;
            }
        }
        self.add_segments(flow.slots, range);
    }

    /// What leaves the block's immediate dominator, unless something else also reaches the block.
    fn inherited(&mut self, flow: Flow, range: &LiveRange, block: BlockId) -> Option<Reaching> {
        let dominator = flow.dominators.parent(block)?;
        let inherited = self.facts(dominator).at_exit?;
        let is_other = |&predecessor: &BlockId| match self.facts(predecessor).at_exit {
            Some(Reaching::Value(value)) if Reaching::Value(value) != inherited => {
                flow.dominators.dominates(dominator, flow.slots.block_at(range.def(value)))
            }
            Some(Reaching::Undefined) => inherited != Reaching::Undefined,
            _ => false,
        };
        (!flow.function.block(block).predecessors().iter().any(is_other)).then_some(inherited)
    }

    fn add_segments(&mut self, slots: &Slots, range: &mut LiveRange) {
        let mut entering = std::mem::take(&mut self.entering);
        entering
            .iter()
            .filter(|block| block.until.is_none())
            .for_each(|block| self.set_live_out(block.block, block.value));
        let mut segments = entering.drain(..).filter_map(|Entering { block, until, value, .. }| {
            Some(Segment { start: slots.start(block), end: until.unwrap_or(slots.end(block)), value: value? })
        });
        // Runs of neighbouring blocks become one segment before they meet the range.
        let mut run = segments.next();
        let runs = std::iter::from_fn(|| {
            let mut joined = run?;
            loop {
                run = segments.next();
                match run {
                    Some(next) if (next.start, next.value) == (joined.end, joined.value) => joined.end = next.end,
                    _ => return Some(joined),
                }
            }
        });
        match &runs.collect::<SmallVec<[Segment; 4]>>()[..] {
            few @ ([_] | [_, _]) => few.iter().for_each(|&segment| _ = range.add_segment(segment)),
            many => range.add_segments(many.iter().copied()),
        }
        drop(segments);
        self.entering = entering;
    }
}

//! Where in each block one physical register is taken.

use crate::analysis::{LiveRange, Slot};
use crate::mir::BlockId;
use crate::passes::allocation::{Occupants, gallop};
use crate::passes::greedy::State;
use crate::target::PhysReg;
use smallvec::SmallVec;

/// From the start of the first thing in the way to the end of the last. Either may lie outside the block.
#[derive(Clone, Copy)]
pub struct Taken {
    pub first: Slot,
    pub last: Slot,
}

pub struct Obstacles<'a> {
    state: &'a State<'a>,
    physical: Option<PhysReg>,
    occupants: SmallVec<[&'a Occupants; 8]>,
    /// The ranges of those of its units that the code names.
    named: SmallVec<[&'a LiveRange; 4]>,
}

impl<'a> Obstacles<'a> {
    pub fn none(state: &'a State) -> Obstacles<'a> {
        Obstacles { state, physical: None, occupants: SmallVec::new(), named: SmallVec::new() }
    }

    pub fn of(state: &'a mut State, physical: PhysReg) -> Obstacles<'a> {
        let units = state.allocation.matrix.units(physical);
        for unit in units.clone() {
            state.examine(unit);
        }
        let state = &*state;
        let occupants = units.clone().map(|unit| state.allocation.matrix.occupants(unit));

        Obstacles {
            state,
            physical: Some(physical),
            occupants: occupants.filter(|occupants| !occupants.is_empty()).collect(),
            named: units.filter_map(|unit| state.named_range(unit)).collect(),
        }
    }

    pub fn state(&self) -> &'a State<'a> {
        self.state
    }

    pub fn in_block(&self, block: BlockId) -> Option<Taken> {
        let physical = self.physical?;
        let (start, end) = self.state.liveness.slots.bounds(block);
        let mut taken: Option<Taken> = None;
        let mut add = |first: Slot, last: Slot| {
            let old = taken.unwrap_or(Taken { first, last });
            taken = Some(Taken { first: old.first.min(first), last: old.last.max(last) });
        };
        for occupants in &self.occupants {
            if let Some(first) = occupants.get(occupants.find(start)).filter(|first| first.start < end) {
                let beyond = occupants.find(end);
                let last = occupants.get(beyond).filter(|last| last.start < end);
                add(first.start, last.unwrap_or_else(|| &occupants[beyond - 1]).end);
            }
        }
        for range in &self.named {
            if let Some(first) = range.segments.get(range.find(start)).filter(|first| first.start < end) {
                add(first.start, range.segments[range.count_starting_before(end) - 1].end);
            }
        }
        let masks = &self.state.liveness.masks;
        let later = &masks[masks.partition_point(|&(slot, _)| slot < start)..];
        let mut clobbers = later[..gallop(later, |&(slot, _)| slot < end)].iter().filter(|&&(_, mask)| {
            self.state.function.preserved_by(mask).is_some_and(|preserved| !preserved.contains(physical))
        });
        [clobbers.next(), clobbers.next_back()].into_iter().flatten().for_each(|&(slot, _)| add(slot, slot.dead()));
        taken
    }
}

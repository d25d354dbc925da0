//! The pressure at every instruction of a function.

use super::{LiveSet, Pressure, Tracker};
use crate::analysis::{LiveRange, Liveness, Slot};
use crate::mir::{BlockId, Function, InstId};
use crate::target::LaneMask;

#[derive(Clone, Copy, Debug)]
pub struct InstPressure {
    /// An instruction, or the first of a bundle.
    pub inst: InstId,
    pub before: Pressure,
    /// The highest from just before it to just after it.
    pub during: Pressure,
}

#[derive(Clone, Debug)]
pub struct BlockPressure {
    pub block: BlockId,
    pub live_in: LiveSet,
    pub live_out: LiveSet,
    /// In order. Debug instructions have the pressure of the gap that they stand in.
    pub insts: Vec<InstPressure>,
    pub at_end: Pressure,
}

impl BlockPressure {
    /// Each block's, in layout order. Every virtual register must have a class.
    pub fn of_each(function: &Function, liveness: &Liveness) -> impl Iterator<Item = BlockPressure> {
        let lasts: Vec<_> = function.blocks().map(|block| last_moment(liveness, block)).collect();
        let mut tracker = Tracker::default();
        function.blocks().zip(liveness.live_sets(function, &lasts)).map(move |(block, live_out)| {
            tracker.reset(function, &live_out);
            let (at_end, mut insts) = (tracker.pressure(), Vec::new());
            for inst in function.bundles(block).rev() {
                let during = tracker.step_up(liveness, inst);
                insts.push(InstPressure { inst: inst.id, before: tracker.pressure(), during });
            }
            insts.reverse();
            BlockPressure { block, live_in: tracker.live_set(), live_out, insts, at_end }
        })
    }

    /// The greatest of each count anywhere in the block.
    pub fn peak(&self) -> Pressure {
        self.insts.iter().fold(self.at_end, |peak, inst| peak.max(inst.during))
    }

    /// The lanes that keep one value from the block's start to its end.
    pub fn live_through(&self, liveness: &Liveness) -> LiveSet {
        let (first, last) = (liveness.slots.start(self.block), last_moment(liveness, self.block));
        let spans = |range: &LiveRange| range.segment_at(first).is_some_and(|segment| last < segment.end);
        let through = self.live_in.iter().map(|&(reg, lanes)| {
            let interval = &liveness.intervals[reg];
            let spanning = interval.subranges.iter().filter(|subrange| spans(&subrange.range));
            let whole = if !interval.has_subranges() && spans(&interval.main) { lanes } else { LaneMask::NONE };
            (reg, spanning.fold(whole, |through, subrange| through | subrange.lanes))
        });
        through.filter(|(_, lanes)| lanes.any()).collect()
    }
}

fn last_moment(liveness: &Liveness, block: BlockId) -> Slot {
    liveness.slots.previous_moment(liveness.slots.end(block))
}

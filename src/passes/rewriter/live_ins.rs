//! The live-in lists of blocks.

use super::Rewriter;
use crate::mir::{LiveIn, VirtReg};
use crate::target::{LaneMask, PhysReg};

impl Rewriter<'_> {
    pub(super) fn add_live_ins(&mut self, reg: VirtReg, physical: PhysReg) {
        let (interval, slots) = (&self.liveness.intervals[reg], &self.liveness.slots);
        let whole = (!interval.has_subranges()).then_some((LaneMask::ALL, &interval.main));
        for (lanes, range) in interval.subranges.iter().map(|subrange| (subrange.lanes, &subrange.range)).chain(whole) {
            for segment in &range.segments {
                let mut next = Some(slots.block_at(segment.start));
                while let Some(block) = next.filter(|&block| slots.start(block) < segment.end) {
                    if slots.start(block) >= segment.start {
                        let live_ins = &mut self.function.block_mut(block).live_ins;
                        match live_ins.last_mut() {
                            Some(last) if last.reg == physical => last.lanes |= lanes,
                            _ => live_ins.push(LiveIn { reg: physical, lanes }),
                        }
                    }
                    next = self.function.block(block).next_in_layout();
                }
            }
        }
    }
}

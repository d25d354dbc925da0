//! Finds parts of tuples that hold no value. A move from one verifies only beside a read of the whole tuple.

use crate::analysis::LiveUnits;
use crate::mir::{Inst, InstId, Properties};
use crate::target::PhysReg;

/// Follows the expanded code of one block, as far as it is asked to.
#[derive(Default)]
pub(super) struct HeldValues {
    live: Option<LiveUnits>,
    /// The last instruction that `live` accounts for.
    seen: Option<InstId>,
}

impl HeldValues {
    pub fn lacks_any(&mut self, copy: Inst, mut sources: impl Iterator<Item = PhysReg>) -> bool {
        let function = copy.function;
        if !function.header.has(Properties::TRACKS_LIVENESS) {
            return false;
        }
        let live = self.live.get_or_insert_with(|| {
            // The verifier takes a live-in whole, whatever its mask.
            let mut live = LiveUnits::at_start(function, copy.block());
            function.block(copy.block()).live_ins.iter().for_each(|live_in| live.0.insert_reg(live_in.reg));
            live
        });
        let unseen: Vec<_> = copy.earlier().take_while(|inst| Some(inst.id) != self.seen).collect();
        unseen.into_iter().rev().for_each(|inst| live.step_forward(inst));
        self.seen = copy.previous().map(|inst| inst.id);
        sources.any(|source| live.is_free(source) && !function.is_reserved(source))
    }
}

//! Which physical registers hold a value, as the verifier sees it. A pass asks before it makes a new read of one.

use super::LiveUnits;
use crate::mir::{BlockId, Function, Inst, InstId, Properties};
use crate::target::PhysReg;

/// Follows one block forward, as far as it is asked to. Questions must come in the block's order.
#[derive(Default)]
pub struct HeldValues {
    live: LiveUnits,
    /// The last instruction that `live` accounts for.
    seen: Option<InstId>,
}

impl HeldValues {
    /// Whether a read of one of `regs` just before `inst` would find no value.
    pub fn lacks_before(&mut self, inst: Inst, regs: impl IntoIterator<Item = PhysReg>) -> bool {
        self.lacks_after(inst.function, inst.block(), inst.previous(), regs)
    }

    /// The same just after `last`, or at the start of `block`.
    pub fn lacks_after(
        &mut self,
        function: &Function,
        block: BlockId,
        last: Option<Inst>,
        regs: impl IntoIterator<Item = PhysReg>,
    ) -> bool {
        if !function.header.has(Properties::TRACKS_LIVENESS) {
            return false;
        }
        if self.seen.is_none_or(|seen| !function.inst(seen).is_placed()) {
            self.live = LiveUnits::listed_at_start(function, block);
        }
        let earlier = std::iter::successors(last, |inst| inst.previous());
        let unseen: Vec<_> = earlier.take_while(|inst| Some(inst.id) != self.seen).collect();
        unseen.into_iter().rev().for_each(|inst| self.live.step_forward(inst));
        self.seen = last.map(|inst| inst.id);
        regs.into_iter().any(|reg| self.live.is_free(reg) && !function.is_reserved(reg))
    }
}

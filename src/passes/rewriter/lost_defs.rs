//! A copy defines all of its destination. Once it is deleted, lanes that its source lacked may have no def at all.

use crate::analysis::LiveUnits;
use crate::mir::{BlockId, Function, InstId, RegFlags, RegOperand};
use crate::target::{LaneMask, PhysReg, UnitSet};

/// Follows one block forward.
pub(super) struct LostDefs {
    live: LiveUnits,
    /// What the verifier takes to be live, and so needs no flag on.
    listed: LiveUnits,
    lost: UnitSet,
    /// The last instruction that `live` accounts for.
    seen: Option<InstId>,
}

impl LostDefs {
    pub fn at_start(function: &Function, block: BlockId) -> LostDefs {
        let (live, listed) = (LiveUnits::at_start(function, block), LiveUnits::listed_at_start(function, block));
        LostDefs { live, listed, lost: UnitSet::EMPTY, seen: None }
    }

    pub fn add(&mut self, reg: PhysReg, lanes: LaneMask) {
        let units = reg.units_with_lanes().filter(|&(_, of_unit)| of_unit.overlaps(lanes));
        units.for_each(|(unit, _)| self.lost.insert(unit));
    }

    /// The lanes of `reg` that have lost their def and not found another.
    pub fn lanes_of(&self, reg: PhysReg) -> LaneMask {
        let lost = reg.units_with_lanes().filter(|&(unit, _)| self.lost.contains(unit) && !self.live.0.contains(unit));
        lost.fold(LaneMask::NONE, |all, (_, lanes)| all | lanes)
    }

    /// Goes on up to `end`, and marks reads of nothing but such lanes as `undef`.
    pub fn advance(&mut self, function: &mut Function, block: BlockId, end: Option<InstId>) {
        let after = |function: &Function, seen: InstId| function.inst(seen).next().map(|next| next.id);
        let mut next = self.seen.map_or(function.block(block).first_inst(), |seen| after(function, seen));
        while let Some(inst) = next.filter(|_| next != end) {
            let is_lost = |reg: PhysReg| self.lost.touches(reg) && self.listed.is_free(reg);
            let reads_lost =
                |read: RegOperand| read.is_use() && !read.is_debug() && read.reg.phys().is_some_and(is_lost);
            function.set_flags_where(inst, RegFlags::UNDEF, true, reads_lost);
            [&mut self.live, &mut self.listed].into_iter().for_each(|live| live.step_forward(function.inst(inst)));
            (self.seen, next) = (next, after(function, inst));
        }
    }
}

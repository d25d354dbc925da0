//! A copy defines all of its destination. Once it is deleted, lanes that its source lacked may have no def at all.

use crate::analysis::LiveUnits;
use crate::mir::{Function, Inst, InstId, RegFlags, RegOperand};
use crate::target::{LaneMask, PhysReg, UnitSet};

/// Follows one block forward.
pub(super) struct LostDefs {
    live: LiveUnits,
    lost: UnitSet,
}

impl LostDefs {
    pub fn before(inst: Inst) -> LostDefs {
        let mut live = LiveUnits::at_start(inst.function, inst.block());
        let earlier = inst.function.insts(inst.block()).take_while(|earlier| earlier.id != inst.id);
        earlier.for_each(|earlier| live.step_forward(earlier));
        LostDefs { live, lost: UnitSet::EMPTY }
    }

    pub fn add(&mut self, reg: PhysReg, lanes: LaneMask) {
        let units = reg.units_with_lanes().filter(|&(_, of_unit)| of_unit.overlaps(lanes));
        units.for_each(|(unit, _)| self.lost.insert(unit));
    }

    /// Marks the instruction's reads of nothing but such lanes as `undef`.
    pub fn pass(&mut self, function: &mut Function, inst: InstId) {
        let is_lost = |reg: PhysReg| self.lost.touches(reg) && self.live.is_free(reg);
        let reads_lost = |read: RegOperand| read.is_use() && !read.is_debug() && read.reg.phys().is_some_and(is_lost);
        function.set_flags_where(inst, RegFlags::UNDEF, true, reads_lost);
        self.live.step_forward(function.inst(inst));
    }
}

//! Kill flags, which must be right for the physical register and not only for the virtual one.

use super::Rewriter;
use crate::analysis::{LiveInterval, LiveRange, Slot};
use crate::mir::{Inst, RegFlags, VirtReg};
use crate::target::{LaneMask, PhysReg, RegUnit};
use smallvec::SmallVec;

impl Rewriter<'_> {
    pub(super) fn set_kill_flags(&mut self, reg: VirtReg, physical: PhysReg) {
        if self.liveness.intervals[reg].main.is_empty() {
            return;
        }
        let matrix = &self.allocation.matrix;
        let is_named =
            |&unit: &RegUnit| matrix.is_named(unit) && !self.liveness.ensure_unit(self.function, unit).is_empty();
        let named: SmallVec<[RegUnit; 4]> = matrix.units(physical).filter(is_named).collect();
        let interval = &self.liveness.intervals[reg];
        for (position, segment) in interval.main.segments.iter().enumerate() {
            let end = segment.end;
            let Some(inst) = self.liveness.slots.inst_at(end).filter(|_| !end.is_base()) else { continue };
            // After a copy between the two, the physical register may hold the same value for longer.
            let outlives = |unit| self.liveness.units[unit].segment_before(end).is_some_and(|named| named.end > end);
            let continues = interval.main.segments.get(position + 1).is_some_and(|next| next.start == end);
            let view = self.function.inst(inst);
            let is_partly_rewritten = continues && !view.defs().any(|def| def.reg == reg && def.sub.is_none());
            if named.iter().any(outlives) || is_partly_rewritten || reads_unset_lane(view, reg, physical, interval, end)
            {
                self.function.set_flags_where(inst, RegFlags::KILL, false, |operand| operand.reg == reg);
            } else {
                self.function.mark_killed(inst, reg.into(), false);
            }
        }
    }
}

/// A lane that `reg` does not use may belong to another register, which a kill of the whole would end too.
fn reads_unset_lane(inst: Inst, reg: VirtReg, physical: PhysReg, interval: &LiveInterval, end: Slot) -> bool {
    if !interval.has_subranges() {
        return false;
    }
    let ends_here = |range: &LiveRange| range.segment_before(end).is_some_and(|last| last.end == end);
    let ending = interval.subranges.iter().filter(|subrange| ends_here(&subrange.range)).map(|subrange| subrange.lanes);
    let ending = ending.fold(LaneMask::NONE, |all, lanes| all | lanes);
    let read = inst.uses().filter(|operand| operand.reg == reg).map(|operand| operand.sub.lanes());
    let unset = read.fold(LaneMask::NONE, |all, lanes| all | lanes) & inst.function.lanes(reg) & !ending;
    unset.any()
        && physical.units_with_lanes().any(|(unit, lanes)| lanes.overlaps(unset) && !unit.root().is_artificial())
}

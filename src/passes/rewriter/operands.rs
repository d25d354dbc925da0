//! One instruction's operands: a physical register names no part, so what a part implied is spelled out.

use super::Rewriter;
use crate::mir::{InstId, RegFlags, RegOperand, VirtReg};
use crate::target::{LaneMask, PhysReg};
use smallvec::SmallVec;

impl Rewriter<'_> {
    pub(super) fn rewrite_operands(&mut self, inst: InstId) {
        let mut implied = SmallVec::<[RegOperand; 4]>::new();
        for index in 0..self.function.inst(inst).operands().len() {
            let Some(mut operand) = self.function.inst(inst).reg(index) else { continue };
            let Some(reg) = operand.reg.virt() else { continue };
            let Some(whole) = self.allocation.assignment.physical(reg) else { continue };
            if operand.sub.is_some() {
                if !self.function.class(reg).has_disjoint_parts() {
                    self.imply_whole(inst, operand, whole, &mut implied);
                } else if operand.is_use() {
                    operand = operand.with_if(RegFlags::UNDEF, self.reads_no_live_lane(inst, reg, operand));
                } else if operand.is_undef() && !operand.is_dead() {
                    self.imply_undefined_parts(inst, reg, operand, whole, &mut implied);
                }
                if operand.is_def() {
                    operand.flags -= RegFlags::UNDEF | RegFlags::INTERNAL;
                }
            }
            let part = whole.part(operand.sub).unwrap_or(PhysReg::NONE);
            self.function.set_operand(inst, index, RegOperand::new(part, operand.flags | RegFlags::RENAMABLE));
        }
        implied.reverse();
        implied.sort_by_key(|operand| (operand.is_def(), !operand.is_dead()));
        for operand in implied {
            match operand.is_def() {
                false => drop(self.function.mark_killed(inst, operand.reg, true)),
                true if operand.is_dead() => drop(self.function.mark_dead(inst, operand.reg, true)),
                true => self.function.mark_defined(inst, operand.reg),
            }
        }
    }

    /// Where lanes are not tracked, a def of a part reads and writes the whole register.
    fn imply_whole(
        &mut self,
        inst: InstId,
        operand: RegOperand,
        whole: PhysReg,
        implied: &mut SmallVec<[RegOperand; 4]>,
    ) {
        let Some(slot) = self.liveness.slots.find(inst) else { return };
        let mut lives_through = |&unit| {
            let range = self.liveness.ensure_unit(self.function, unit);
            range.is_live_at(slot) && range.is_live_at(slot.dead())
        };
        if operand.reads() && (operand.is_def() || operand.is_kill())
            || operand.is_def() && whole.units().iter().any(&mut lives_through)
        {
            implied.push(RegOperand::read(whole));
        }
        if operand.is_def() {
            implied.push(RegOperand::def(whole).with_if(RegFlags::DEAD, operand.is_dead()));
        }
    }

    fn reads_no_live_lane(&self, inst: InstId, reg: VirtReg, operand: RegOperand) -> bool {
        let interval = &self.liveness.intervals[reg];
        self.liveness.slots.find(inst).is_some_and(|slot| !interval.has_live_lane(operand.sub.lanes(), slot))
    }

    /// Lanes that a successor expects, though this block leaves them undefined, get a def here if nobody holds them.
    fn imply_undefined_parts(
        &self,
        inst: InstId,
        reg: VirtReg,
        def: RegOperand,
        whole: PhysReg,
        implied: &mut SmallVec<[RegOperand; 4]>,
    ) {
        let (slots, block) = (&self.liveness.slots, self.function.inst(inst).block());
        let successors = self.function.block(block).successors();
        let expected = self.liveness.intervals[reg].subranges_in(!def.sub.lanes()).filter(|subrange| {
            subrange.range.segment_before(slots.end(block)).is_none()
                && successors.iter().any(|&successor| subrange.range.is_live_at(slots.start(successor)))
        });
        let expected = expected.fold(LaneMask::NONE, |all, subrange| all | subrange.lanes) & !def.sub.lanes();
        if expected.any() {
            let slot = slots.of(inst);
            let free = expected & !self.allocation.matrix.occupied_lanes(slot, slot.reg(), whole);
            let parts = self.function.class(reg).covering_indices(free).into_iter().flatten();
            implied.extend(parts.filter_map(|index| whole.part(index)).map(RegOperand::def));
        }
    }
}

//! Deleting instructions whose results are dead, and then those that only they needed, with live intervals kept right.

use crate::analysis::{Liveness, Slot};
use crate::mir::{Function, InstId, RegOperand, VirtReg};
use crate::target::Opcode;
use smallvec::SmallVec;

/// Lets a pass that holds on to registers or instructions hear of each step, before or after it as the name says.
pub trait Observer {
    /// Called first for each dead instruction that can go.
    fn will_consider(&mut self, _function: &Function, _liveness: &Liveness, _inst: InstId) {}

    /// Offers an instruction, whose defs have left their intervals and whose inputs die with it, to be kept in place.
    fn keeps(&mut self, _function: &mut Function, _liveness: &mut Liveness, _inst: InstId) -> bool {
        false
    }

    fn will_shrink(&mut self, _function: &Function, _liveness: &Liveness, _reg: VirtReg) {}

    /// Whether the interval of a register that no operand names any more may be removed.
    fn releases(&mut self, _function: &Function, _liveness: &mut Liveness, _reg: VirtReg) -> bool {
        true
    }

    /// Whether a register that came apart may be split into its components.
    fn allows_split(&mut self, _reg: VirtReg) -> bool {
        true
    }

    fn did_split(&mut self, _function: &mut Function, _liveness: &mut Liveness, _new: VirtReg, _original: VirtReg) {}
}

/// Empties `dead`, the last first.
pub fn eliminate(
    function: &mut Function,
    liveness: &mut Liveness,
    dead: &mut Vec<InstId>,
    observer: &mut impl Observer,
) {
    let mut to_shrink = Vec::new();
    loop {
        while let Some(inst) = dead.pop() {
            let view = function.inst(inst);
            if view.is_placed() && !view.is_bundled() && view.is_safe_to_move(false) {
                delete(function, liveness, inst, &mut to_shrink, observer);
            }
        }
        let Some(reg) = to_shrink.pop() else { return };
        observer.will_shrink(function, liveness, reg);
        if liveness.shrink(function, reg, dead) && observer.allows_split(reg) {
            liveness.intervals[reg].main.renumber_values();
            for new in liveness.split_components(function, reg) {
                observer.did_split(function, liveness, new, reg);
            }
        }
    }
}

fn delete(
    function: &mut Function,
    liveness: &mut Liveness,
    inst: InstId,
    to_shrink: &mut Vec<VirtReg>,
    observer: &mut impl Observer,
) {
    observer.will_consider(function, liveness, inst);
    let slot = liveness.slots.of(inst).reg();
    let (mut reads_physical, mut leaves_live_input) = (false, false);
    let mut emptied = SmallVec::<[VirtReg; 2]>::new();
    for operand in function.inst(inst).regs().collect::<SmallVec<[_; 8]>>() {
        if let Some(reg) = operand.reg.phys() {
            reads_physical |= operand.reads() && !function.is_reserved(reg);
            if operand.is_def() {
                liveness.remove_physical_def(reg, slot);
            }
        }
        let Some(reg) = operand.reg.virt() else { continue };
        liveness.ensure(function, reg);
        let view = function.inst(inst);
        // Shrinking a much-used register is slow and gains nothing, so only likely candidates are taken.
        let may_shrink = view.reads_virtual(reg) && (operand.is_def() || view.copy_operands().is_some())
            || operand.reads() && (function.sole_use(reg).is_some() || is_last_read(liveness, reg, operand, slot));
        leaves_live_input |= operand.reads() && !may_shrink;
        if may_shrink && !to_shrink.contains(&reg) {
            to_shrink.push(reg);
        }
        if operand.is_def() {
            if liveness.intervals[reg].main.is_live_at(slot) {
                observer.will_shrink(function, liveness, reg);
            }
            liveness.intervals[reg].remove_def(slot);
            emptied.extend(liveness.intervals[reg].main.is_empty().then_some(reg));
        }
    }
    if leaves_live_input || !observer.keeps(function, liveness, inst) {
        if reads_physical { keep_physical_reads(function, inst) } else { liveness.slots.erase(function, inst) }
    }
    for reg in emptied {
        if liveness.intervals.has(reg) && !function.is_mentioned(reg) {
            to_shrink.retain(|&other| other != reg);
            if observer.releases(function, liveness, reg) {
                liveness.intervals.remove(reg);
            }
        }
    }
}

fn is_last_read(liveness: &Liveness, reg: VirtReg, operand: RegOperand, slot: Slot) -> bool {
    let interval = &liveness.intervals[reg];
    interval.main.query(slot).is_kill
        || interval.subranges_in(operand.sub.lanes()).any(|subrange| subrange.range.query(slot).is_kill)
}

/// The ranges of units are never shrunk, so a `KILL` stays to end them.
fn keep_physical_reads(function: &mut Function, inst: InstId) {
    function.set_opcode(inst, Opcode::KILL);
    for index in (0..function.inst(inst).operands().len()).rev() {
        if function.inst(inst).reg(index).is_none_or(|operand| !operand.reg.is_physical()) {
            function.remove_operand(inst, index);
        }
    }
    function.set_memory(inst, &[]);
}

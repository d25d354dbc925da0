//! The error for a register that can be neither placed nor spilled.

use super::State;
use super::queue::Stage;
use crate::diagnostic::Diagnostic;
use crate::mir::{Function, Inst, RegOperand, VirtReg};
use crate::target::{RegClass, RegUnit, UnitSet};

/// Points at the instruction of `reg` that needs the most registers of its kind.
pub fn report(state: &State, reg: VirtReg) -> Diagnostic {
    let class = state.function.class(reg);
    let mut usable = UnitSet::EMPTY;
    state.orders.order(class).iter().for_each(|&physical| usable.insert_reg(physical));
    let limit = usable.iter().count().div_ceil(2);
    let users = state.function.mentions(reg).map(|mention| state.function.inst(mention.inst));
    let is_written_by_user = |inst: Inst| inst.slot_load().or(inst.slot_store()).is_none();
    let culprit = users.max_by_key(|&inst| (need(inst, class, &usable), is_written_by_user(inst)));
    let need = culprit.map_or(0, |inst| match need(inst, class, &usable) {
        named if named > limit => named,
        named => named.max(unspillable_at(state, inst, class)),
    });
    let bank = match class {
        _ if class.is_sgpr() => "SGPR",
        _ if class.is_vgpr() => "VGPR",
        _ if class.is_agpr() => "AGPR",
        _ => "vector register",
    };
    let message = format!(
        "out of registers of class `{}`: this instruction needs {need} {bank}{} at once, and the limit is {limit}",
        class.name(),
        if need == 1 { "" } else { "s" }
    );
    let help = if need > limit {
        "the limit comes from `-stress-regalloc`, the function's register and occupancy attributes, or the processor"
    } else {
        "physical registers that are live here, or the alignment of tuples, leave too few of those usable"
    };
    Diagnostic::at(culprit.map_or(state.function.header.span, Inst::span), message).with_help(help)
}

/// How many 32-bit registers those of `regs` take that compete with `class`.
fn dwords(function: &Function, regs: impl Iterator<Item = VirtReg>, class: RegClass) -> usize {
    let competes = |other: &RegClass| {
        other.has_sgprs() && class.has_sgprs()
            || other.has_vgprs() && class.has_vgprs()
            || other.has_agprs() && class.has_agprs()
    };
    regs.map(|reg| function.class(reg)).filter(competes).map(|other| other.size_bits().div_ceil(32) as usize).sum()
}

/// What reloads and splits have prepared for an instruction is live at the copies just above it, which do not name it all.
fn unspillable_at(state: &State, inst: Inst, class: RegClass) -> usize {
    let slot = state.liveness.slots.of(inst.id);
    let is_stuck = |&reg: &VirtReg| !state.is_spillable(reg) || state.progress.stage(reg) == Stage::Done;
    let live_at = |slot| {
        let live = state.liveness.intervals.iter().filter(|(_, interval)| interval.main.is_live_at(slot));
        dwords(state.function, live.map(|(reg, _)| reg).filter(is_stuck), class)
    };
    live_at(slot).max(live_at(slot.reg()))
}

/// How many 32-bit registers that compete with `class` the instruction's operands hold at one moment.
fn need(inst: Inst, class: RegClass, usable: &UnitSet) -> usize {
    let held_by = |chosen: fn(RegOperand) -> bool| {
        let operands = inst.bundle_head().bundle().flat_map(Inst::regs).filter(|&operand| chosen(operand));
        let mut regs: Vec<_> = operands.map(|operand| operand.reg).collect();
        regs.sort_unstable();
        regs.dedup();
        let named = regs.iter().filter_map(|reg| reg.phys()).flat_map(|reg| reg.units());
        let named = named.filter(|&&unit: &&RegUnit| usable.contains(unit)).count().div_ceil(2);
        named + dwords(inst.function, regs.iter().filter_map(|reg| reg.virt()), class)
    };
    held_by(|operand| operand.reads() || operand.is_early_clobber()).max(held_by(RegOperand::is_def))
}

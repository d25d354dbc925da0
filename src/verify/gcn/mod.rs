//! What GCN's encodings and register files allow.

mod memory;
mod vector;

use super::operands::{immediate, role};
use super::{Checked, require};
use crate::mir::{Inst, OPPOSITE_BRANCHES, Operand};
use crate::target::{GcnFlags, Opcode, OperandName, PhysReg, Property, RegClass};

#[inline]
pub(super) fn check(inst: Inst) -> Checked {
    let opcode = inst.opcode();
    if opcode.is(GcnFlags::SALU) {
        check_scalar(inst)?;
    } else if opcode.is(GcnFlags::VALU) {
        vector::check(inst)?;
    }
    if opcode.has(Property::MAY_LOAD | Property::MAY_STORE) || opcode.image_facts().is_some() {
        memory::check(inst)?;
    }
    if opcode == Opcode::G_AMDGPU_WAVE_ADDRESS {
        let is_physical = inst.reg(1).is_some_and(|source| !source.reg.is_virtual());
        require!(is_physical, inst[1], "G_AMDGPU_WAVE_ADDRESS reads a physical SGPR");
    }
    if opcode.has(Property::BRANCH)
        && (opcode == Opcode::S_BRANCH || OPPOSITE_BRANCHES.iter().any(|pair| pair.0 == opcode))
    {
        require!(inst.operand(0).as_block().is_some(), inst[0], "a branch needs a block here, such as `%bb.1`");
    }
    let reads_exec = || inst.uses().rev().any(|operand| operand.is_implicit() && operand.reg == PhysReg::EXEC);
    require!(!runs_by_thread(opcode) || reads_exec(), inst, "{} needs the operand `implicit $exec`", opcode.name());
    Ok(())
}

fn runs_by_thread(opcode: Opcode) -> bool {
    use Opcode as O;
    if opcode.is(GcnFlags::VALU) {
        return !matches!(
            opcode,
            O::V_READLANE_B32 | O::V_WRITELANE_B32 | O::SI_RESTORE_S32_FROM_VGPR | O::SI_SPILL_S32_TO_VGPR
        );
    }
    !opcode.is(GcnFlags::SALU | GcnFlags::SMRD) && !opcode.has(Property::PRE_ISEL)
}

/// A named operand, with its index.
fn find(inst: Inst, name: OperandName) -> Option<(usize, Operand)> {
    inst.opcode().operand_index(name).map(|index| (index, inst.operand(index)))
}

/// A named immediate; 0 if the opcode has none.
fn field(inst: Inst, name: OperandName) -> i64 {
    inst.named(name).and_then(Operand::as_imm).unwrap_or(0)
}

/// Requires that a named immediate, if the opcode has it, is one that `allowed` accepts.
fn check_field(inst: Inst, name: OperandName, allowed: impl Fn(i64) -> bool, rule: &str) -> Checked {
    if let Some((index, Operand::Imm(value))) = find(inst, name) {
        require!(allowed(value), inst[index], "{} {rule}", role(inst, index));
    }
    Ok(())
}

fn class_of(inst: Inst, operand: Operand) -> Option<RegClass> {
    inst.function.class_of(operand.as_reg()?.reg)
}

/// Whether operand `index` is a value that takes an extra dword of the encoding.
fn is_literal(inst: Inst, index: usize) -> bool {
    let kind = inst.opcode().operands()[index].kind();
    match inst.operand(index) {
        Operand::Reg(_) | Operand::Frame(_) => false,
        operand => {
            !immediate(inst, operand).is_some_and(|value| inst.function.subtarget.is_inline_constant(value, kind))
        }
    }
}

fn check_scalar(inst: Inst) -> Checked {
    let opcode = inst.opcode();
    if opcode.is(GcnFlags::SOP2 | GcnFlags::SOPC) {
        let first = opcode.def_count();
        if opcode.operands().len() > first + 1 && is_literal(inst, first) && is_literal(inst, first + 1) {
            let are_same = inst.operand(first) == inst.operand(first + 1);
            require!(are_same, inst[first + 1], "an instruction has room for only one literal");
        }
    }
    if opcode.is(GcnFlags::SOPK) && !opcode.has(Property::BRANCH) {
        let name = opcode.name();
        if name.starts_with("S_GETREG_B32") || name.starts_with("S_CMPK_") && name.contains("_U32") {
            check_field(inst, OperandName::SIMM16, |value| u16::try_from(value).is_ok(), "must be from 0 to 65535")?;
        } else {
            check_field(inst, OperandName::SIMM16, |value| i16::try_from(value).is_ok(), "must fit 16 signed bits")?;
        }
    }
    Ok(())
}

//! The type rules of GlobalISel's opcodes.

mod memory;
mod values;
mod vectors;

use super::operands::role;
use super::{Checked, require};
use crate::mir::{Inst, LowLevelType, Operand, Properties, SymbolKind};
use crate::target::{Intrinsic, Opcode, OperandKind, Property};

pub(super) fn check(inst: Inst) -> Checked {
    let opcode = inst.opcode();
    require!(!inst.function.header.has(Properties::SELECTED), inst, "a `selected` function has no generic opcodes");
    if opcode.has(Property::BRANCH) && !opcode.has(Property::INDIRECT_BRANCH) {
        require!(inst.operands().iter().any(|operand| operand.as_block().is_some()), inst, "a branch needs a block");
    }
    check_typed_operands(inst)?;
    use Opcode as O;
    match opcode {
        O::G_INTRINSIC => check_intrinsic(inst, false, false),
        O::G_INTRINSIC_W_SIDE_EFFECTS => check_intrinsic(inst, true, false),
        O::G_INTRINSIC_CONVERGENT => check_intrinsic(inst, false, true),
        O::G_INTRINSIC_CONVERGENT_W_SIDE_EFFECTS => check_intrinsic(inst, true, true),
        _ => values::check(inst).and_then(|()| vectors::check(inst)).and_then(|()| memory::check(inst)),
    }
}

/// [`LowLevelType::NONE`] unless operand `index` is a virtual register with a type.
fn type_at(inst: Inst, index: usize) -> LowLevelType {
    let reg = inst.reg(index).and_then(|operand| operand.reg.virt());
    reg.map_or(LowLevelType::NONE, |reg| inst.function.virt_reg(reg).ty)
}

/// The text of operand `index`, if it is a symbol of this kind.
fn symbol_at(inst: Inst<'_>, index: usize, kind: SymbolKind) -> Option<&str> {
    match *inst.operands().get(index)? {
        Operand::Symbol(found, symbol) if found == kind => Some(inst.function.symbol_text(symbol)),
        _ => None,
    }
}

/// Requires that the type of operand `index` is one that `allowed` accepts.
fn expect(inst: Inst, index: usize, allowed: impl Fn(LowLevelType) -> bool, wanted: &str) -> Checked {
    let ty = type_at(inst, index);
    require!(allowed(ty), inst[index], "{} must be {wanted}, not {ty}", role(inst, index));
    Ok(())
}

fn expect_same(inst: Inst, first: usize, other: usize) -> Checked {
    let (wanted, ty) = (type_at(inst, first), type_at(inst, other));
    require!(wanted == ty, inst[other], "this is {ty}, but must be {wanted} like {}", role(inst, first));
    Ok(())
}

/// Both are single values, or vectors of one length.
fn expect_same_shape(inst: Inst, first: usize, other: usize) -> Checked {
    let (first, other) = (type_at(inst, first), type_at(inst, other));
    let agree = (first.is_vector(), first.element_count()) == (other.is_vector(), other.element_count());
    require!(agree, inst, "{first} and {other} must have the same number of elements");
    Ok(())
}

fn expect_immediate(inst: Inst, index: usize, allowed: std::ops::RangeInclusive<i64>) -> Checked {
    let fits = inst.imm(index).is_some_and(|value| allowed.contains(&value));
    require!(
        fits,
        inst[index],
        "{} must be an immediate from {} to {}",
        role(inst, index),
        allowed.start(),
        allowed.end()
    );
    Ok(())
}

fn check_typed_operands(inst: Inst) -> Checked {
    let mut first_of_type = [None; 6];
    for (index, info) in inst.opcode().operands().iter().enumerate() {
        let OperandKind::Typed(number) = info.kind() else { continue };
        let is_typed = type_at(inst, index).is_valid();
        require!(is_typed, inst[index], "{} must be a virtual register with a type", role(inst, index));
        expect_same(inst, *first_of_type[usize::from(number)].get_or_insert(index), index)?;
    }
    for (index, operand) in inst.indexed_regs() {
        require!(!operand.reg.is_physical(), inst[index], "a generic instruction cannot name a physical register");
    }
    Ok(())
}

fn check_intrinsic(inst: Inst, touches_memory: bool, is_convergent: bool) -> Checked {
    let index = inst.regs().take_while(|operand| operand.is_def() && !operand.is_implicit()).count();
    let text = symbol_at(inst, index, SymbolKind::Intrinsic);
    require!(text.is_some(), inst[index], "{} needs an `intrinsic(@...)` here", inst.opcode().name());
    let name = text.and_then(|text| text.split_once('@')).map(|(_, name)| name.trim_end_matches(')'));
    let Some(intrinsic) = name.and_then(Intrinsic::named) else { return Ok(()) };
    let traits = (intrinsic.touches_memory(), intrinsic.is_convergent());
    let convergent = if traits.1 { "_CONVERGENT" } else { "" };
    let effects = if traits.0 { "_W_SIDE_EFFECTS" } else { "" };
    require!(traits == (touches_memory, is_convergent), inst, "this intrinsic needs G_INTRINSIC{convergent}{effects}");
    Ok(())
}

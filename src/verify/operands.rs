//! Whether an instruction's operands are those that its opcode declares: their number, kinds, classes and ties.

use super::{Checked, require};
use crate::diagnostic::Diagnostic;
use crate::mir::{Bank, Inst, InstFlags, Operand, Properties, RegFlags, RegOperand, SymbolKind, VirtReg};
use crate::target::{OperandInfo, OperandKind, PhysReg, Property, RegClass};

#[inline]
pub(super) fn check(inst: Inst) -> Checked {
    let (opcode, operands) = (inst.opcode(), inst.operands());
    let (declared, is_variadic) = (opcode.operands(), opcode.has(Property::VARIADIC));
    // The last declared operand of a variadic opcode stands for the rest, which may be anything.
    let (def_count, fixed_count) = (opcode.def_count(), declared.len().saturating_sub(is_variadic.into()));
    let is_short = operands.len() < declared.len() || fixed_count > 0 && operands[fixed_count - 1].is_implicit();
    if is_short {
        return Err(wrong_count(inst).into());
    }
    for (index, &operand) in operands.iter().enumerate() {
        let info = declared.get(index);
        match info {
            Some(_) if index < def_count => check_result(inst, index, operand)?,
            Some(info) if index < fixed_count => check_input(inst, index, operand, info)?,
            None if !is_variadic && !may_be_extra(operand) => return Err(wrong_count(inst).into()),
            _ => {}
        }
        if let Operand::Reg(operand) = operand {
            check_register(inst, index, operand, info)?;
        }
    }
    check_details(inst)
}

fn may_be_extra(operand: Operand) -> bool {
    let is_annotation = matches!(operand, Operand::Symbol(SymbolKind::Metadata | SymbolKind::McSymbol, _));
    operand.is_implicit() || is_annotation || matches!(operand, Operand::Mask(_) | Operand::CustomMask(_))
}

#[cold]
fn wrong_count(inst: Inst) -> Diagnostic {
    let (opcode, declared) = (inst.opcode(), inst.opcode().operands());
    let given = inst.operands().iter().filter(|&&operand| !may_be_extra(operand)).count();
    let (name, needed) = (opcode.name(), declared.len());
    let at_least = if opcode.has(Property::VARIADIC) { "at least " } else { "" };
    let plural = if needed == 1 { "" } else { "s" };
    let message = match given == needed {
        true => format!("the implicit operands of {name} must come after all others"),
        false => format!("{name} takes {at_least}{needed} explicit operand{plural}, results included, but has {given}"),
    };
    let names: Option<Vec<_>> = declared.iter().map(|info| Some(info.name()?.spelling())).collect();
    let help = names.filter(|names| !names.is_empty()).map(|names| format!("its operands are {}", names.join(", ")));
    Diagnostic { help, ..Diagnostic::at(inst.span(), message) }
}

/// The operand's role in words, such as "`src0` of V_MOV_B32_e32".
#[cold]
pub(super) fn role(inst: Inst, index: usize) -> String {
    let opcode = inst.opcode();
    match opcode.operands().get(index).and_then(OperandInfo::name) {
        Some(name) => format!("`{}` of {}", name.spelling(), opcode.name()),
        None => format!("operand {index} of {}", opcode.name()),
    }
}

/// The value of an immediate, also of one that is kept as text because it has target flags.
#[inline]
pub(super) fn immediate(inst: Inst, operand: Operand) -> Option<i64> {
    match operand {
        Operand::Symbol(_, symbol) => {
            inst.function.symbol_text(symbol).strip_prefix("target-flags")?.split_once(") ")?.1.parse().ok()
        }
        _ => operand.as_imm(),
    }
}

#[inline]
fn check_result(inst: Inst, index: usize, operand: Operand) -> Checked {
    let is_result = operand.as_reg().is_some_and(|operand| operand.is_def() && !operand.is_implicit());
    require!(is_result, inst[index], "{} is a result: it must be a register before the `=`", role(inst, index));
    Ok(())
}

#[inline]
fn check_input(inst: Inst, index: usize, operand: Operand, info: &OperandInfo) -> Checked {
    let Operand::Reg(reg) = operand else {
        require!(info.tied_to().is_none(), inst[index], "{} is tied, so it must be a register", role(inst, index));
        return check_non_register(inst, index, operand, info.kind());
    };
    if reg.has(RegFlags::DEF | RegFlags::IMPLICIT) {
        require!(!reg.is_implicit(), inst[index], "{} cannot be implicit", role(inst, index));
        let may_be_def = inst.opcode().has(Property::VARIADIC_DEFS);
        require!(may_be_def, inst[index], "{} is an input, not a result", role(inst, index));
    }
    use OperandKind::*;
    let takes_register = match info.kind() {
        Immediate | Constant(32 | 64) | BarrierId | InlinePair => false,
        kind => kind != BranchTarget,
    };
    require!(takes_register, inst[index], "{} cannot be a register", role(inst, index));
    match info.tied_to() {
        None => {
            require!(reg.tied_to().is_none(), inst[index], "{} cannot be tied", role(inst, index));
        }
        Some(def) => {
            require!(reg.tied_to() == Some(def), inst[index], "{} must be tied to operand {def}", role(inst, index));
            let result = inst.reg(def).map_or(reg.reg, |result| result.reg);
            let agree = result == reg.reg || !(result.is_physical() && reg.reg.is_physical());
            require!(agree, inst[index], "{} is tied to the result, so it must be `{result:?}`", role(inst, index));
        }
    }
    Ok(())
}

#[inline]
fn check_non_register(inst: Inst, index: usize, operand: Operand, kind: OperandKind) -> Checked {
    use OperandKind::*;
    let is_frame = matches!(operand, Operand::Frame(_));
    let is_inline =
        || immediate(inst, operand).is_some_and(|value| inst.function.subtarget.is_inline_constant(value, kind));
    let expected = match kind {
        Register if !is_frame => "a register",
        _ if !inst.opcode().is_target_specific() => return Ok(()),
        _ if matches!(operand, Operand::Symbol(SymbolKind::Float, _)) => "written as the integer of its bits",
        Immediate | Constant(32 | 64) | InlinePair if immediate(inst, operand).is_none() && !is_frame => "an immediate",
        InlineSource(_) | AccumulatorSource(_) if !is_inline() => "a register or an inline constant",
        BarrierId if !is_inline() => "an inline constant",
        _ => return Ok(()),
    };
    Err(super::about_operand(inst, index, format!("{} must be {expected}", role(inst, index))))
}

#[inline]
fn check_register(inst: Inst, index: usize, operand: RegOperand, info: Option<&OperandInfo>) -> Checked {
    if operand.has(RegFlags::DEBUG) {
        require!(inst.is_debug(), inst[index], "only a debug instruction can have a `debug-use` operand");
    }
    if let Some(partner) = operand.tied_to() {
        check_tie(inst, index, operand, partner)?;
    }
    let required = info.and_then(|info| info.class(&inst.function.subtarget));
    if let Some(reg) = operand.reg.virt() {
        check_virtual(inst, index, operand, reg, required)
    } else if let Some(reg) = operand.reg.phys() {
        check_physical(inst, index, operand, reg, required)
    } else {
        Ok(())
    }
}

fn check_tie(inst: Inst, index: usize, operand: RegOperand, partner: usize) -> Checked {
    let other = inst.reg(partner).filter(|other| other.tied_to() == Some(index));
    let Some(other) = other else { return Err(super::about_operand(inst, index, "nothing is tied back to this")) };
    if index < inst.opcode().def_count() && partner >= inst.opcode().operands().len() {
        require!(other.is_implicit(), inst[partner], "an extra operand that is tied to a result must be implicit");
    }
    if operand.is_use() && operand.reg.is_virtual() && inst.function.header.has(Properties::TIED_OPERANDS_REWRITTEN) {
        let agree = operand.reg == other.reg;
        require!(agree, inst[index], "this is tied, so it must be `{}`", inst.function.spelling(other.reg));
    }
    Ok(())
}

#[inline]
fn check_physical(inst: Inst, index: usize, operand: RegOperand, reg: PhysReg, required: Option<RegClass>) -> Checked {
    require!(operand.sub.is_none(), inst[index], "a physical register cannot have a subregister index");
    if let Some(class) = required.filter(|class| !class.contains(reg)) {
        return Err(wrong_class(inst, index, class, &format!("`${}` is not", reg.name())).into());
    }
    let is_fixed = inst.is_renamable(operand) && inst.function.is_reserved(reg);
    require!(!is_fixed, inst[index], "`${}` is reserved, so it cannot be `renamable`", reg.name());
    Ok(())
}

#[cold]
fn wrong_class(inst: Inst, index: usize, required: RegClass, found: &str) -> Diagnostic {
    let message = format!("{} must be in `{}`, but {found}", role(inst, index), required.name());
    let help = match inst.reg(index).is_some_and(|operand| operand.reg == PhysReg::SP_REG) {
        true => Some("name the stack pointer with `stackPtrOffsetReg` in `machineFunctionInfo`".into()),
        false => {
            required.name().contains("align2").then(|| "on this GPU, vector tuples start at even registers".into())
        }
    };
    Diagnostic { help, ..Diagnostic::at(inst.operand_span(index), message) }
}

#[inline]
fn check_virtual(inst: Inst, index: usize, operand: RegOperand, reg: VirtReg, required: Option<RegClass>) -> Checked {
    let (function, sub) = (inst.function, operand.sub);
    let is_needless = operand.flags.contains(RegFlags::DEF | RegFlags::UNDEF) && sub.is_none();
    require!(!is_needless, inst[index], "only the def of a subregister can be `undef`");
    let Some(class) = function.virt_reg(reg).class else { return check_generic(inst, index, operand, reg, required) };
    let fits = required.map_or_else(|| class.supports(sub), |required| class.has_part_in(sub, required));
    if fits { Ok(()) } else { Err(misfit(inst, index, reg, required).into()) }
}

#[cold]
fn misfit(inst: Inst, index: usize, reg: VirtReg, required: Option<RegClass>) -> Diagnostic {
    let (function, sub) = (inst.function, inst.reg(index).map(|operand| operand.sub).unwrap_or_default());
    let (class, name) = (function.class(reg), function.spelling(reg));
    let found = format!("`{name}` is a `{}`", class.name());
    let mistake = match required.filter(|_| class.supports(sub)) {
        Some(required) if sub.is_none() => wrong_class(inst, index, required, &found),
        Some(required) => wrong_class(inst, index, required, &format!("{found}, whose `{}` need not be", sub.name())),
        None => Diagnostic::at(inst.operand_span(index), format!("{found}, which has no part `{}`", sub.name())),
    };
    match function.defs(reg).last().filter(|def| def.inst != inst.id) {
        Some(def) => mistake.with_label(function.inst(def.inst).operand_span(def.index), "defined here"),
        None => mistake,
    }
}

/// A register that has no class yet.
fn check_generic(inst: Inst, index: usize, operand: RegOperand, reg: VirtReg, required: Option<RegClass>) -> Checked {
    let (function, header) = (inst.function, &inst.function.header);
    let (info, name) = (function.virt_reg(reg), || function.spelling(reg));
    require!(!operand.is_undef(), inst[index], "a generic register cannot be `undef`; use G_IMPLICIT_DEF");
    let may_dangle = inst.is_debug_value() && !header.has(Properties::TRACKS_DEBUG_USER_VALUES);
    if !(may_dangle && function.defs(reg).next().is_none()) {
        require!(!header.has(Properties::SELECTED), inst[index], "`{}` needs a class once `selected`", name());
        require!(info.ty.is_valid(), inst[index], "`{}` has neither a class nor a type", name());
        let needs_bank = header.has(Properties::REG_BANK_SELECTED);
        require!(info.bank.is_some() || !needs_bank, inst[index], "`{}` needs a bank once `regBankSelected`", name());
        let room = info.bank.map_or(u64::MAX, |bank| if bank == Bank::Vcc { 64 } else { 1024 });
        require!(info.ty.bits() <= room, inst[index], "the bank of `{}` holds at most {room} bits", name());
    }
    require!(operand.sub.is_none(), inst[index], "`{}` has no class, and so no subregisters", name());
    match required {
        Some(class) => Err(wrong_class(inst, index, class, &format!("`{}` has no class", name())).into()),
        None => Ok(()),
    }
}

/// What follows the operands, and the flags before the opcode.
#[inline]
fn check_details(inst: Inst) -> Checked {
    let opcode = inst.opcode();
    let is_misflagged = inst.flags().contains(InstFlags::NO_CONVERGENT) && !opcode.has(Property::CONVERGENT);
    require!(!is_misflagged, inst, "{} is not convergent, so it cannot be `noconvergent`", opcode.name());
    let is_numbered = inst.details().debug_number != 0;
    require!(!(is_numbered && inst.is_meta()), inst, "{} makes no value for `debug-instr-number`", opcode.name());
    for access in inst.memory() {
        require!(!access.is_load() || inst.may_load(), inst, "{} does not load from memory", opcode.name());
        require!(!access.is_store() || inst.may_store(), inst, "{} does not store to memory", opcode.name());
    }
    Ok(())
}

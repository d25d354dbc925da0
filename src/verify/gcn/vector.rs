//! Vector arithmetic: the constant bus, and the SDWA and DPP forms.

use super::{check_field, class_of, field, find, is_literal};
use crate::diagnostic::Diagnostic;
use crate::mir::{Inst, Operand, Reg, RegOperand};
use crate::target::{
    Feature, GcnFlags, Generation, Opcode, OperandName as Name, PhysReg, RegClass, SDWA_PRESERVE, SELECT_FOR_HIGH,
    SELECT_FOR_LOW,
};
use crate::verify::operands::role;
use crate::verify::{Checked, require};
use smallvec::SmallVec;

/// Bits of a source's modifiers.
const ABSOLUTE: i64 = 2;
const SELECTS_UPPER: i64 = SELECT_FOR_LOW | SELECT_FOR_HIGH;
const NEGATE_ABSOLUTE_OR_EXTEND: i64 = 0b1_0011;

#[inline]
pub(super) fn check(inst: Inst) -> Checked {
    let opcode = inst.opcode();
    check_constant_bus(inst)?;
    if opcode.is(GcnFlags::SDWA) {
        check_sdwa(inst)?;
    }
    if opcode.is(GcnFlags::DPP) || opcode == Opcode::V_MOV_B64_DPP_PSEUDO {
        check_dpp(inst)?;
    }
    match opcode {
        Opcode::V_DIV_SCALE_F32_e64 | Opcode::V_DIV_SCALE_F64_e64 => check_division_scale(inst),
        Opcode::V_MOVRELS_B32_e32 | Opcode::V_MOVRELS_B32_e64 => check_indexed_move(inst, false),
        Opcode::V_MOVRELD_B32_e32 | Opcode::V_MOVRELD_B32_e64 => check_indexed_move(inst, true),
        Opcode::V_ACCVGPR_WRITE_B32_e64 if !inst.function.subtarget.has(Feature::GFX90A_INSTS) => {
            let is_scalar = class_of(inst, inst.operand(1)).is_some_and(RegClass::is_sgpr);
            require!(!is_scalar, inst[1], "this GPU cannot write an SGPR to an AGPR");
            Ok(())
        }
        Opcode::V_PK_ADD_F32 | Opcode::V_PK_MUL_F32 | Opcode::V_PK_FMA_F32 => check_packed_floats(inst),
        _ => Ok(()),
    }
}

fn check_packed_floats(inst: Inst) -> Checked {
    let sources =
        [(Name::SRC0, Name::SRC0_MODIFIERS), (Name::SRC1, Name::SRC1_MODIFIERS), (Name::SRC2, Name::SRC2_MODIFIERS)];
    for (source, modifiers) in sources.into_iter().filter(|_| inst.function.subtarget.generation >= Generation::Gfx12) {
        let Some((index, operand)) = find(inst, source) else { continue };
        let fits =
            field(inst, modifiers) & SELECTS_UPPER == 0 || !class_of(inst, operand).is_some_and(RegClass::is_sgpr);
        require!(fits, inst[index], "from gfx12 on, a packed operation reads only the low dword of an SGPR pair");
    }
    Ok(())
}

fn is_scalar_input(inst: Inst, operand: RegOperand) -> bool {
    match operand.reg.phys() {
        Some(PhysReg::SGPR_NULL | PhysReg::SGPR_NULL64) => false,
        Some(reg) if RegClass::VGPR_32.contains(reg) => false,
        Some(reg) => RegClass::SREG_32.contains(reg) || RegClass::SREG_64.contains(reg),
        None => inst.function.class_of(operand.reg).is_some_and(RegClass::is_sgpr),
    }
}

/// SGPRs and literals reach the vector unit over one bus, which carries one or two values.
fn check_constant_bus(inst: Inst) -> Checked {
    let (opcode, subtarget) = (inst.opcode(), &inst.function.subtarget);
    let writes_lane = opcode == Opcode::V_WRITELANE_B32;
    let (mut registers, mut literal) = (SmallVec::<[Reg; 4]>::new(), None);
    for (index, (info, &operand)) in opcode.operands().iter().zip(inst.operands()).enumerate() {
        let is_source = matches!(
            info.name(),
            Some(Name::SRC0 | Name::SRC1 | Name::SRC2 | Name::SRC0_X | Name::VSRC1_X | Name::SRC0_Y | Name::VSRC1_Y)
        );
        if let Operand::Reg(operand) = operand {
            let is_free = writes_lane && operand.reg == PhysReg::M0;
            if is_source && is_scalar_input(inst, operand) && !is_free && !registers.contains(&operand.reg) {
                registers.push(operand.reg);
            }
        } else if !writes_lane && (info.name() == Some(Name::IMM) || is_source && is_literal(inst, index)) {
            let first = *literal.get_or_insert(index);
            require!(inst.operand(first) == operand, inst[index], "an instruction has room for only one literal");
        }
    }
    if registers.is_empty() && literal.is_none() {
        return Ok(());
    }
    let is_on_bus = |reg: &PhysReg| {
        matches!(*reg, PhysReg::VCC | PhysReg::VCC_LO | PhysReg::VCC_HI | PhysReg::M0 | PhysReg::FLAT_SCR)
    };
    let extra = inst.operands()[opcode.operands().len()..].iter().filter_map(|operand| operand.as_reg());
    let implicit = extra.filter(|operand| operand.is_use()).filter_map(|operand| operand.reg.phys());
    let implicit = implicit.filter(|_| !writes_lane).find(is_on_bus);
    registers.extend(implicit.filter(|&reg| !registers.iter().any(|other| other.overlaps(reg))).map(Reg::from));
    let count = registers.len() + usize::from(literal.is_some());
    if count > 1 && count > constant_bus_limit(inst) {
        return Err(crowded_bus(inst, &registers, literal.is_some()).into());
    }
    if let Some(index) = literal.filter(|_| opcode.is(GcnFlags::VOP3)) {
        require!(subtarget.has(Feature::VOP3_LITERAL), inst[index], "before gfx10, VOP3 has no room for a literal");
    }
    Ok(())
}

fn constant_bus_limit(inst: Inst) -> usize {
    use Opcode as O;
    let is_wide_shift = matches!(
        inst.opcode(),
        O::V_LSHLREV_B64_e64
            | O::V_LSHRREV_B64_e64
            | O::V_ASHRREV_I64_e64
            | O::V_LSHL_B64_e64
            | O::V_LSHR_B64_e64
            | O::V_ASHR_I64_e64
    );
    if inst.function.subtarget.generation < Generation::Gfx10 || is_wide_shift { 1 } else { 2 }
}

#[cold]
fn crowded_bus(inst: Inst, registers: &[Reg], has_literal: bool) -> Diagnostic {
    let names = registers.iter().map(|&reg| format!("`{}`", inst.function.spelling(reg)));
    let values: Vec<_> = names.chain(has_literal.then(|| "a literal".into())).collect();
    let (limit, values) = (constant_bus_limit(inst), values.join(" and "));
    Diagnostic::at(inst.span(), format!("this reads {values}, but the constant bus carries only {limit} of them"))
        .with_help("move one to a VGPR first")
}

fn check_sdwa(inst: Inst) -> Checked {
    let (opcode, subtarget) = (inst.opcode(), &inst.function.subtarget);
    require!(subtarget.has(Feature::SDWA), inst, "this GPU has no SDWA instructions");
    for name in [Name::DST_SEL, Name::SRC0_SEL, Name::SRC1_SEL] {
        check_field(inst, name, |part| (0..=6).contains(&part), "must be from 0 to 6")?;
    }
    let values = [Name::VDST, Name::SRC0, Name::SRC1, Name::SRC2].into_iter().filter_map(|name| find(inst, name));
    for (index, operand) in values {
        require!(operand.as_reg().is_some(), inst[index], "{} must be a register", role(inst, index));
        let fits = subtarget.has(Feature::SDWA_SCALAR) || class_of(inst, operand).is_none_or(RegClass::has_vgprs);
        require!(fits, inst[index], "on this GPU, {} must be a VGPR", role(inst, index));
    }
    let must_be_zero = |name| check_field(inst, name, |value| value == 0, "must be 0 on this GPU");
    if !subtarget.has(Feature::SDWA_OMOD) {
        must_be_zero(Name::OMOD)?;
    }
    if opcode.name().starts_with("V_CMP") && !subtarget.has(Feature::SDWA_OUT_MODS_VOPC) {
        must_be_zero(Name::CLAMP).and(must_be_zero(Name::OMOD))?;
    }
    if matches!(opcode.name().split_once("_F32_"), Some(("V_CVT" | "V_CVT_PK", "FP8_sdwa" | "BF8_sdwa"))) {
        let is_plain = |modifiers| modifiers & NEGATE_ABSOLUTE_OR_EXTEND == 0;
        check_field(inst, Name::SRC0_MODIFIERS, is_plain, "cannot have `neg`, `abs` or `sext`")?;
    }
    if let Some((index, Operand::Reg(result))) =
        find(inst, Name::VDST).filter(|_| field(inst, Name::DST_UNUSED) == SDWA_PRESERVE)
    {
        let kept = result.tied_to().and_then(|kept| inst.reg(kept)).filter(|kept| kept.is_implicit());
        let is_kept = kept.is_some_and(|kept| !kept.reg.is_physical() || kept.reg == result.reg);
        require!(is_kept, inst[index], "to preserve the unused bits, an implicit read of this must be tied to it");
    }
    Ok(())
}

fn check_dpp(inst: Inst) -> Checked {
    let subtarget = &inst.function.subtarget;
    let is_modern = subtarget.generation >= Generation::Gfx10;
    let exists = |control| match control {
        0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 => true,
        0x130 | 0x134 | 0x138 | 0x13c | 0x142 | 0x143 => !is_modern,
        0x150..=0x15f => is_modern || subtarget.has(Feature::GFX90A_INSTS),
        0x160..=0x16f => is_modern,
        _ => false,
    };
    check_field(inst, Name::DPP_CTRL, exists, "is no lane pattern of this GPU")?;
    let is_wide = |name| {
        let class = inst.opcode().operand_index(name).and_then(|index| inst.required_class(index));
        matches!(class, Some(RegClass::VREG_64 | RegClass::VREG_64_ALIGN2))
    };
    let is_split_later = inst.opcode() == Opcode::V_MOV_B64_DPP_PSEUDO;
    if subtarget.has(Feature::DPP_64BIT) && !is_split_later && [Name::VDST, Name::SRC0].into_iter().any(is_wide) {
        let is_broadcast = |control| (0x150..=0x15f).contains(&control);
        check_field(inst, Name::DPP_CTRL, is_broadcast, "must be a row broadcast, from 336 to 351, for 64-bit values")?;
    }
    Ok(())
}

fn check_division_scale(inst: Inst) -> Checked {
    let source = |name| Some(inst.named(name)?.as_reg()?.reg);
    if let [Some(scaled), Some(denominator), Some(numerator)] = [Name::SRC0, Name::SRC1, Name::SRC2].map(source) {
        require!(scaled == denominator || scaled == numerator, inst, "`src0` must be the same as `src1` or `src2`");
    }
    [Name::SRC0_MODIFIERS, Name::SRC1_MODIFIERS, Name::SRC2_MODIFIERS]
        .into_iter()
        .try_for_each(|name| check_field(inst, name, |modifiers| modifiers & ABSOLUTE == 0, "cannot have `abs`"))
}

/// The whole tuple that M0 indexes follows the opcode's own implicit operands.
fn check_indexed_move(inst: Inst, writes_tuple: bool) -> Checked {
    let opcode = inst.opcode();
    let first_extra = opcode.operands().len() + opcode.implicit_uses().len();
    let base = inst.named(if writes_tuple { Name::VDST } else { Name::SRC0 }).and_then(Operand::as_reg);
    let tuple = inst.reg(first_extra + usize::from(writes_tuple)).filter(|tuple| tuple.is_use());
    let is_part = base.zip(tuple).is_some_and(|(base, tuple)| match base.reg.phys().zip(tuple.reg.phys()) {
        Some((base, tuple)) => base != tuple && tuple.contains(base),
        None => base.sub.is_some() && base.reg == tuple.reg,
    });
    require!(is_part, inst, "{} needs an implicit read of the whole tuple that it indexes", opcode.name());
    let is_tied = tuple.is_some_and(|tuple| tuple.tied_to() == Some(first_extra));
    require!(is_tied || !writes_tuple, inst, "the read of the tuple must be tied to an implicit def before it");
    Ok(())
}

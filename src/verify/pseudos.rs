//! The opcodes that every target has, such as COPY, PHI and inline assembly.

use super::operands::role;
use super::{Checked, require};
use crate::diagnostic::Diagnostic;
use crate::mir::{Function, Inst, Operand, Properties, RegFlags, RegOperand, SymbolKind};
use crate::target::{LaneMask, Opcode, PhysReg, RegClass, SubIndex};
use smallvec::SmallVec;

#[inline]
pub(super) fn check(inst: Inst) -> Checked {
    match inst.opcode() {
        Opcode::COPY => check_copy(inst),
        Opcode::COPY_LANEMASK => check_masked_copy(inst),
        Opcode::PHI | Opcode::G_PHI => check_phi(inst),
        Opcode::REG_SEQUENCE => check_sequence(inst),
        Opcode::INSERT_SUBREG => check_insertion(inst),
        Opcode::SUBREG_TO_REG => register(inst, 2).and(part(inst, 3)).map(drop),
        Opcode::EXTRACT_SUBREG => register(inst, 1).and(part(inst, 2)).map(drop),
        Opcode::INLINEASM | Opcode::INLINEASM_BR => check_inline_asm(inst),
        Opcode::DBG_VALUE | Opcode::DBG_VALUE_LIST if inst.operands().len() == 4 => {
            let location = inst.function.text(inst.origin().debug_location);
            require!(!location.is_empty(), inst, "a debug value needs a `debug-location`");
            Ok(())
        }
        _ => Ok(()),
    }
}

fn register(inst: Inst, index: usize) -> Result<RegOperand, Box<Diagnostic>> {
    inst.reg(index).ok_or_else(|| super::about_operand(inst, index, role(inst, index) + " must be a register"))
}

fn part(inst: Inst, index: usize) -> Result<SubIndex, Box<Diagnostic>> {
    let sub = inst.operands().get(index).and_then(|operand| operand.as_sub_index()).filter(|sub| sub.is_some());
    let message = " must be a subregister index, such as `%subreg.sub0`";
    sub.ok_or_else(|| super::about_operand(inst, index, role(inst, index) + message))
}

/// By its type, or else by its class; 0 if it has neither.
fn size_bits(function: &Function, operand: RegOperand) -> u64 {
    match operand.reg.virt().map(|reg| function.virt_reg(reg)) {
        _ if operand.sub.is_some() => operand.sub.size_bits().into(),
        Some(info) if info.ty.is_valid() => info.ty.bits(),
        Some(info) => info.class.map_or(0, RegClass::size_bits).into(),
        None => operand.reg.phys().map_or(0, PhysReg::size_bits).into(),
    }
}

fn check_copy(inst: Inst) -> Checked {
    let (function, to, from) = (inst.function, register(inst, 0)?, register(inst, 1)?);
    if !function.header.has(Properties::SSA) {
        let is_vector = || function.class_of(from.reg).is_some_and(|class| class.is_vgpr() || class.is_agpr());
        if function.class_of(to.reg).is_some_and(RegClass::is_sgpr) && is_vector() {
            let mistake = Diagnostic::at(inst.span(), "a vector register cannot be copied to an SGPR");
            return Err(mistake.with_help("V_READFIRSTLANE_B32 reads the value of one thread").into());
        }
    }
    let type_of = |operand: RegOperand| Some(function.virt_reg(operand.reg.virt()?).ty).filter(|ty| ty.is_valid());
    let sizes = || (size_bits(function, to), size_bits(function, from));
    let has_physical = to.reg.is_physical() || from.reg.is_physical();
    let mismatch = match (type_of(to), type_of(from)) {
        (Some(to), Some(from)) => {
            require!(to == from, inst, "a COPY cannot change the type, here from {from} to {to}");
            None
        }
        // Before allocation, copies between classes of different widths are normal.
        (None, None) if to.reg.is_virtual() || from.reg.is_virtual() => None,
        (None, None) => Some(sizes()).filter(|&(to, from)| to > from && from >= 32),
        _ if to.sub.is_some() || from.sub.is_some() => None,
        // Masks of threads and 16-bit values are at home in wider physical registers.
        (Some(ty), _) | (_, Some(ty)) if has_physical && matches!(ty.bits(), 1 | 16) => None,
        _ => Some(sizes()).filter(|&(to, from)| to != from && to != 0 && from != 0),
    };
    match mismatch {
        Some((to, from)) => Err(super::about_inst(inst, format!("this copies {from} bits to a register of {to} bits"))),
        None => Ok(()),
    }
}

fn check_masked_copy(inst: Inst) -> Checked {
    let (to, from) = (register(inst, 0)?, register(inst, 1)?);
    let Operand::Lanes(lanes) = inst.operand(2) else {
        return Err(super::about_operand(inst, 2, "COPY_LANEMASK needs a `lanemask(...)` here"));
    };
    require!(to.sub.is_none() && from.sub.is_none(), inst, "COPY_LANEMASK cannot have a subregister index");
    require!(lanes.any(), inst[2], "this mask copies no lane");
    let whole = match from.reg.virt() {
        Some(reg) => inst.function.lanes(reg),
        None => from.reg.phys().and_then(PhysReg::minimal_class).map_or(LaneMask::ALL, RegClass::lanes),
    };
    require!(lanes != whole, inst[2], "this mask copies every lane; use COPY");
    require!(whole.contains(lanes), inst[2], "the source has only the lanes {whole:?}");
    Ok(())
}

fn check_phi(inst: Inst) -> Checked {
    let (function, block) = (inst.function, inst.block());
    require!(!function.header.has(Properties::NO_PHIS), inst, "this is a PHI, but the function has `noPhis`");
    let odd_flags = RegFlags::IMPLICIT | RegFlags::INTERNAL | RegFlags::EARLY_CLOBBER;
    require!(register(inst, 0)?.reg.is_virtual(), inst[0], "the result of a PHI must be a virtual register");
    for (index, operand) in inst.indexed_regs() {
        require!(!operand.has(odd_flags) && operand.tied_to().is_none(), inst[index], "a PHI cannot have this flag");
    }
    let predecessors = function.block(block).predecessors();
    let mut sources = SmallVec::<[_; 8]>::new();
    for index in (1..inst.operands().len()).step_by(2) {
        register(inst, index)?;
        let Some(source) = inst.operands().get(index + 1).and_then(|operand| operand.as_block()) else {
            return Err(super::about_operand(inst, index, "each value of a PHI must be followed by its block"));
        };
        let is_predecessor = function.block(source).successors().contains(&block);
        require!(is_predecessor, inst[index + 1], "`{}` is not a predecessor of this block", function.label(source));
        sources.push(source);
    }
    sources.sort_unstable();
    sources.dedup();
    if sources.len() < predecessors.len()
        && let Some(&missing) = predecessors.iter().find(|predecessor| sources.binary_search(predecessor).is_err())
    {
        let is_reachable = crate::analysis::Dominators::compute(function).is_reachable(block);
        require!(!is_reachable, inst, "this PHI has no value for the predecessor `{}`", function.label(missing));
    }
    Ok(())
}

fn check_sequence(inst: Inst) -> Checked {
    let (count, result) = (inst.operands().len(), register(inst, 0)?);
    require!(count % 2 == 1, inst, "REG_SEQUENCE takes pairs of a register and a subregister index");
    let is_whole = result.reg.is_virtual() && result.sub.is_none();
    require!(is_whole, inst[0], "the result of REG_SEQUENCE must be a whole virtual register");
    (1..count).step_by(2).try_for_each(|index| register(inst, index).and(part(inst, index + 1)).map(drop))
}

fn check_insertion(inst: Inst) -> Checked {
    register(inst, 1)?;
    let (bits, sub) = (size_bits(inst.function, register(inst, 2)?), part(inst, 3)?);
    require!(bits <= sub.size_bits().into(), inst[2], "these {bits} bits do not fit into `{}`", sub.name());
    Ok(())
}

fn check_inline_asm(inst: Inst) -> Checked {
    let operands = inst.operands();
    let has_text = matches!(operands.first(), Some(Operand::Symbol(SymbolKind::External, _)));
    require!(has_text, inst[0], "inline assembly begins with its text, such as `&\"s_nop 0\"`");
    let has_effects = inst.imm(1).is_some_and(|effects| (0..64).contains(&effects));
    require!(has_effects, inst[1], "the text of inline assembly is followed by its effects, from 0 to 63");
    let mut end = 2;
    for group in inst.asm_groups() {
        end = group.operands().end;
        let count = group.operands().len();
        require!(
            end <= operands.len(),
            inst[group.index],
            "this flag word announces {count} operands, but fewer follow"
        );
    }
    end += usize::from(matches!(operands.get(end), Some(Operand::Symbol(SymbolKind::Metadata, _))));
    for (index, operand) in operands.iter().enumerate() {
        require!(index < end || operand.is_implicit(), inst[index], "no flag word announces this operand");
        if let Some(target) = operand.as_block().filter(|_| inst.opcode() == Opcode::INLINEASM_BR) {
            let is_listed = inst.function.block(inst.block()).successors().contains(&target);
            require!(
                is_listed,
                inst[index],
                "`{}` is not among this block's `successors`",
                inst.function.label(target)
            );
        }
    }
    Ok(())
}

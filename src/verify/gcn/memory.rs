//! Loads, stores and image instructions.

use super::{check_field, class_of, field, find};
use crate::mir::{Inst, Operand};
use crate::target::{Feature, GcnFlags, Generation, ImageFacts, ImageTraits, Opcode, OperandName as Name};
use crate::target::{PhysReg, RegClass};
use crate::verify::operands::role;
use crate::verify::{Checked, require};

/// The bit of `cpol` that multiplies the offset by the size of the access.
const SCALE_OFFSET: i64 = 1 << 11;

pub(super) fn check(inst: Inst) -> Checked {
    let (opcode, subtarget) = (inst.opcode(), &inst.function.subtarget);
    if opcode.is(GcnFlags::SMRD) && inst.may_store() && subtarget.generation == Generation::Gfx8 {
        if let Some((index, Operand::Reg(offset))) = find(inst, Name::SOFFSET) {
            require!(offset.reg == PhysReg::M0, inst[index], "on gfx8, the offset of a scalar store must be `$m0`");
        }
    } else if opcode.is(GcnFlags::FLAT) && !subtarget.has(Feature::FLAT_INST_OFFSETS) {
        check_field(inst, Name::OFFSET, |offset| offset == 0, "must be 0 before gfx9")?;
    } else if opcode.is(GcnFlags::DS) && !subtarget.has(Feature::GDS) {
        check_field(inst, Name::GDS, |gds| gds == 0, "must be 0, since this GPU has no GDS")?;
    }
    if !subtarget.has(Feature::GFX1250_INSTS) {
        check_field(inst, Name::CPOL, |policy| policy & SCALE_OFFSET == 0, "cannot scale the offset on this GPU")?;
    }
    if let Some(facts) = opcode.image_facts() {
        check_image(inst, facts)?;
    }
    if subtarget.needs_aligned_vgprs() {
        if matches!(opcode, Opcode::DS_GWS_INIT | Opcode::DS_GWS_SEMA_BR | Opcode::DS_GWS_BARRIER) {
            check_even(inst, Name::DATA0)?;
        } else if opcode.is(GcnFlags::MIMG) {
            check_even(inst, Name::VADDR)?;
        }
    }
    if opcode.is(GcnFlags::SPILL | GcnFlags::SMRD) { Ok(()) } else { check_banks(inst) }
}

/// The data and the result are all in VGPRs or, from gfx90a on, all in AGPRs.
fn check_banks(inst: Inst) -> Checked {
    let mut first = None;
    for (index, info) in inst.opcode().operands().iter().enumerate() {
        if !matches!(info.name(), Some(Name::VDST | Name::VDATA | Name::DATA0 | Name::DATA1)) {
            continue;
        }
        let Some(is_agpr) = class_of(inst, inst.operand(index)).map(RegClass::is_agpr) else { continue };
        let is_possible = !is_agpr || inst.function.subtarget.has(Feature::GFX90A_INSTS);
        require!(is_possible, inst[index], "this GPU cannot load or store AGPRs");
        let agrees = *first.get_or_insert(is_agpr) == is_agpr;
        require!(agrees, inst[index], "the data and the result must be all VGPRs or all AGPRs");
    }
    Ok(())
}

/// Even a single dword must be at an even register here, so a virtual one has to be part of an aligned tuple.
fn check_even(inst: Inst, name: Name) -> Checked {
    let Some((index, Operand::Reg(operand))) = find(inst, name) else { return Ok(()) };
    let is_even = match operand.reg.phys() {
        Some(reg) => reg.hardware_index() % 2 == 0,
        None => inst.function.class_of(operand.reg).is_none_or(|class| {
            class.tuple_alignment() == 2 && (operand.sub.is_none() || operand.sub.offset_bits() % 64 == 0)
        }),
    };
    require!(is_even, inst[index], "on this GPU, {} must start at an even register", role(inst, index));
    Ok(())
}

fn dwords(inst: Inst, index: usize) -> u32 {
    let part = inst.reg(index).map(|operand| operand.sub).filter(|sub| sub.is_some());
    part.map_or_else(|| inst.required_class(index).map_or(0, RegClass::size_bits), |sub| sub.size_bits()) / 32
}

fn check_image(inst: Inst, facts: ImageFacts) -> Checked {
    let (opcode, subtarget) = (inst.opcode(), &inst.function.subtarget);
    let is_described = !inst.memory().is_empty() || !(inst.may_load() || inst.may_store());
    require!(is_described, inst, "an image instruction needs a memory operand, such as `:: (load (s128))`");
    if let Some((index, _)) = find(inst, Name::VDATA).filter(|_| !inst.may_store() && inst.named(Name::DMASK).is_some())
    {
        let channels = if opcode.is(GcnFlags::GATHER4) { 4 } else { field(inst, Name::DMASK).count_ones() };
        let is_packed = field(inst, Name::D16) != 0 && !subtarget.has(Feature::UNPACKED_D16_VMEM);
        let has_status = field(inst, Name::TFE) != 0 || field(inst, Name::LWE) != 0;
        let needed = channels.div_ceil(if is_packed { 2 } else { 1 }) + u32::from(has_status);
        let room = inst.required_class(index).map_or(needed, |class| class.size_bits() / 32);
        require!(needed <= room, inst[index], "this returns {needed} dwords, but its result has room for {room}");
    }
    check_field(inst, Name::DIM, |dimension| (0..8).contains(&dimension), "must be from 0 to 7")?;
    let resource = opcode.operand_index(Name::SRSRC).or_else(|| opcode.operand_index(Name::RSRC));
    if let (Some(first), Some(end), Some(_)) = (opcode.operand_index(Name::VADDR0), resource, inst.named(Name::DIM)) {
        let (given, mut needed) =
            ((first..end).map(|index| dwords(inst, index)).sum::<u32>(), address_dwords(inst, facts));
        if end - first == 1 && needed > 12 {
            needed = 16;
        }
        require!(given == needed, inst[first], "this `dim` takes an address of {needed} dwords, not {given}");
    }
    Ok(())
}

fn address_dwords(inst: Inst, facts: ImageFacts) -> u32 {
    /// The coordinates and the gradients of 1D, 2D, 3D, cube, the two arrays and the two multisampled images.
    const DIMENSIONS: [(u32, u32); 8] = [(1, 2), (2, 4), (3, 6), (3, 4), (2, 2), (3, 4), (3, 4), (4, 4)];
    let (subtarget, has) = (&inst.function.subtarget, |wanted| facts.traits.contains(wanted));
    let (coordinates, gradients) = DIMENSIONS[field(inst, Name::DIM) as usize];
    let is_half = match subtarget.has(Feature::R128_A16) {
        true => field(inst, Name::R128) != 0,
        false => subtarget.has(Feature::A16) && field(inst, Name::A16) != 0,
    };
    let values = coordinates * u32::from(has(ImageTraits::COORDINATES)) + u32::from(has(ImageTraits::LOD_CLAMP_OR_MIP));
    let gradient_dwords = match has(ImageTraits::GRADIENTS) {
        false => 0,
        true if has(ImageTraits::G16) || is_half && !subtarget.has(Feature::G16) => (gradients / 2).next_multiple_of(2),
        true => gradients,
    };
    u32::from(facts.extra_arguments) + values.div_ceil(if is_half { 2 } else { 1 }) + gradient_dwords
}

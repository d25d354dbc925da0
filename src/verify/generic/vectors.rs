//! Putting values together and taking them apart.

use super::{expect, expect_immediate, expect_same, symbol_at, type_at};
use crate::mir::{Inst, LowLevelType as Type, SymbolKind};
use crate::target::Opcode as O;
use crate::verify::{Checked, require};

fn expect_vector(inst: Inst, index: usize) -> Checked {
    expect(inst, index, Type::is_vector, "a vector")
}

fn expect_single(inst: Inst, index: usize) -> Checked {
    expect(inst, index, |ty| !ty.is_vector(), "a scalar or a pointer")
}

fn expect_index(inst: Inst, index: usize) -> Checked {
    expect(inst, index, |ty| ty.bits() == 32, "s32")
}

pub(super) fn check(inst: Inst) -> Checked {
    let (result, source) = (type_at(inst, 0), type_at(inst, 1));
    match inst.opcode() {
        O::G_MERGE_VALUES => expect_single(inst, 0).and(expect_single(inst, 1)).and(check_joining(inst)),
        O::G_BUILD_VECTOR => {
            expect_vector(inst, 0)?;
            require!(source == result.element(), inst[1], "this is {source}, which is no element of {result}");
            check_joining(inst)
        }
        O::G_BUILD_VECTOR_TRUNC => {
            expect_vector(inst, 0).and(expect_single(inst, 1))?;
            require!(source.bits() > result.element().bits(), inst[1], "{source} is no wider than an element");
            (2..inst.operands().len()).try_for_each(|index| expect_same(inst, 1, index))
        }
        O::G_CONCAT_VECTORS => {
            expect_vector(inst, 0).and(expect_vector(inst, 1))?;
            let count = inst.operands().len() as u32 - 1;
            let fits = count >= 2 && count * source.element_count() == result.element_count();
            require!(fits, inst, "{count} of {source} do not make {result}");
            (2..inst.operands().len()).try_for_each(|index| expect_same(inst, 1, index))
        }
        O::G_UNMERGE_VALUES => check_splitting(inst),
        O::G_SHUFFLE_VECTOR => check_shuffle(inst),
        O::G_EXTRACT_VECTOR_ELT => expect_single(inst, 0).and(expect_vector(inst, 1)).and(expect_index(inst, 2)),
        O::G_INSERT_VECTOR_ELT => expect_vector(inst, 0).and(expect_single(inst, 2)).and(expect_index(inst, 3)),
        O::G_EXTRACT_SUBVECTOR => check_subvector(inst, 1, 0, 2),
        O::G_INSERT_SUBVECTOR => check_subvector(inst, 0, 2, 3),
        O::G_SPLAT_VECTOR | O::G_STEP_VECTOR => expect(inst, 0, |_| false, "a scalable vector, which AMDGPU lacks"),
        O::G_VECREDUCE_SEQ_FADD | O::G_VECREDUCE_SEQ_FMUL => {
            (0..2).try_for_each(|index| expect(inst, index, Type::is_scalar, "a scalar")).and(expect_vector(inst, 2))
        }
        opcode if (O::G_VECREDUCE_FADD..=O::G_VECREDUCE_UMIN).contains(&opcode) => {
            expect(inst, 0, Type::is_scalar, "a scalar")
        }
        _ => Ok(()),
    }
}

fn check_joining(inst: Inst) -> Checked {
    let (result, source, count) = (type_at(inst, 0), type_at(inst, 1), inst.operands().len() - 1);
    (2..=count).try_for_each(|index| expect_same(inst, 1, index))?;
    require!(source.bits() * count as u64 == result.bits(), inst, "{count} of {source} do not make {result}");
    Ok(())
}

fn check_splitting(inst: Inst) -> Checked {
    let count = inst.operands().len() - 1;
    let (piece, whole) = (type_at(inst, 0), type_at(inst, count));
    (1..count).try_for_each(|index| expect_same(inst, 0, index))?;
    let keeps_elements = whole.is_vector() && (whole.element() == piece.element() || whole.element().is_pointer());
    let fits = piece.bits() * count as u64 == whole.bits() && (keeps_elements || !piece.is_vector());
    require!(fits, inst, "{whole} does not split into {count} of {piece}");
    Ok(())
}

fn check_shuffle(inst: Inst) -> Checked {
    let mask = symbol_at(inst, 3, SymbolKind::ShuffleMask);
    require!(mask.is_some(), inst[3], "G_SHUFFLE_VECTOR needs a `shufflemask(...)` here");
    expect_vector(inst, 0).and(expect_vector(inst, 1)).and(expect_same(inst, 1, 2))?;
    let (result, source) = (type_at(inst, 0), type_at(inst, 1));
    require!(result.element() == source.element(), inst, "{source} and {result} have different elements");
    let lanes = mask.unwrap_or_default().trim_start_matches("shufflemask(").trim_end_matches(')').split(", ");
    let (count, available) = (result.element_count(), 2 * source.element_count());
    require!(lanes.clone().count() == count as usize, inst[3], "the mask must have {count} entries");
    let is_inside = lanes.filter_map(|lane| lane.parse::<u32>().ok()).all(|lane| lane < available);
    require!(is_inside, inst[3], "the two sources have only {available} elements");
    Ok(())
}

fn check_subvector(inst: Inst, whole: usize, part: usize, position: usize) -> Checked {
    expect_vector(inst, whole).and(expect_vector(inst, part))?;
    let (whole, part) = (type_at(inst, whole), type_at(inst, part));
    let (room, count) = (i64::from(whole.element_count()), i64::from(part.element_count()));
    require!(whole.element() == part.element() && count <= room, inst, "{part} cannot be a part of {whole}");
    expect_immediate(inst, position, 0..=room - count)?;
    let is_aligned = inst.imm(position).is_some_and(|first| first % count == 0);
    require!(is_aligned, inst[position], "the position must be a multiple of {count}");
    Ok(())
}

//! Generic instructions that access memory or form its addresses.

use super::{expect, expect_immediate, symbol_at, type_at};
use crate::mir::{AtomicOrdering, Inst, LowLevelType as Type, MemOperand, SymbolKind};
use crate::target::Opcode as O;
use crate::verify::operands::role;
use crate::verify::{Checked, require};

fn expect_pointer(inst: Inst, index: usize) -> Checked {
    expect(inst, index, Type::is_pointer, "a pointer")
}

pub(super) fn check(inst: Inst) -> Checked {
    let table_entry = |kind, example: &str| {
        require!(symbol_at(inst, 1, kind).is_some(), inst[1], "{} must be like `{example}`", role(inst, 1));
        expect_pointer(inst, 0)
    };
    match inst.opcode() {
        O::G_LOAD | O::G_SEXTLOAD | O::G_ZEXTLOAD | O::G_STORE => check_access(inst),
        O::G_MEMCPY | O::G_MEMMOVE => check_block_access(inst, 2).and(expect_immediate(inst, 3, 0..=1)),
        O::G_MEMCPY_INLINE => check_block_access(inst, 2),
        O::G_MEMSET | O::G_BZERO => {
            check_block_access(inst, 1).and(expect_immediate(inst, inst.operands().len() - 1, 0..=1))
        }
        O::G_DYN_STACKALLOC => expect_pointer(inst, 0)
            .and(expect(inst, 1, Type::is_scalar, "a scalar"))
            .and(expect_immediate(inst, 2, i64::MIN..=i64::MAX)),
        O::G_PREFETCH => expect_pointer(inst, 0).and(
            [(1, 1), (2, 3), (3, 1)].into_iter().try_for_each(|(index, most)| expect_immediate(inst, index, 0..=most)),
        ),
        O::G_JUMP_TABLE | O::G_BRJT => table_entry(SymbolKind::JumpTableIndex, "%jump-table.0"),
        O::G_CONSTANT_POOL => table_entry(SymbolKind::ConstantPoolIndex, "%const.0"),
        _ => Ok(()),
    }
}

fn check_access(inst: Inst) -> Checked {
    expect_pointer(inst, 1)?;
    require!(inst.memory().len() == 1, inst, "{} needs exactly one memory operand", inst.opcode().name());
    let (access, value) = (&inst.memory()[0], type_at(inst, 0));
    let (fits, rule) = match inst.opcode() {
        O::G_LOAD | O::G_STORE => (access.size() <= Some(value.bits().div_ceil(8)), "no wider than"),
        _ => (access.ty.bits() < value.bits(), "narrower than"),
    };
    require!(fits, inst, "the access, {}, must be {rule} the value, {value}", access.ty);
    let (other_way, word) = match inst.opcode() {
        O::G_STORE => (AtomicOrdering::Acquire, "a store cannot acquire"),
        _ => (AtomicOrdering::Release, "a load cannot release"),
    };
    require!(access.ordering != other_way && access.ordering != AtomicOrdering::AcquireRelease, inst, "{word}");
    if let Some(bits) = range_bits(inst, access).filter(|_| inst.opcode() == O::G_LOAD) {
        let same_shape = value.is_scalar() == access.ty.is_scalar()
            && (!value.is_vector() || value.element_count() == access.ty.element_count());
        let fits = same_shape && access.ty.element() == Type::scalar(bits);
        require!(fits, inst, "a `!range` of i{bits} cannot describe {} loaded as {value}", access.ty);
    }
    Ok(())
}

/// The width of the bounds in an access's `!range`.
fn range_bits(inst: Inst, access: &MemOperand) -> Option<u32> {
    let node = inst.function.module.metadata(access.range?)?;
    node.split_once('{')?.1.trim_start().strip_prefix('i')?.split(' ').next()?.parse().ok()
}

/// The first operands are the pointers of a store and then, for a copy, of a load.
fn check_block_access(inst: Inst, count: usize) -> Checked {
    let accesses = inst.memory();
    let is_as_expected =
        |(index, access): (usize, &MemOperand)| (access.is_store(), access.is_load()) == (index == 0, index == 1);
    let wanted = if count == 1 { "one memory operand, a store" } else { "two memory operands, a store and a load" };
    let fits = accesses.len() == count && accesses.iter().enumerate().all(is_as_expected);
    require!(fits, inst, "{} needs {wanted}", inst.opcode().name());
    for (index, access) in accesses.iter().enumerate() {
        expect_pointer(inst, index)?;
        let (space, size) = (access.address_space, accesses[0].size());
        require!(
            type_at(inst, index).address_space() == Some(space),
            inst[index],
            "its access is in address space {space}"
        );
        require!(access.size() == size, inst, "the store and the load must have the same size");
    }
    Ok(())
}

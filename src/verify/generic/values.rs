//! Constants, conversions and arithmetic.

use super::{expect, expect_immediate, expect_same, expect_same_shape, symbol_at, type_at};
use crate::analysis::alias::index_bits;
use crate::mir::{Inst, LowLevelType as Type, SymbolKind};
use crate::target::Opcode as O;
use crate::verify::{Checked, require};

fn has_pointers(ty: Type) -> bool {
    ty.address_space().is_some()
}

fn expect_pointers(inst: Inst, index: usize) -> Checked {
    expect(inst, index, has_pointers, "a pointer or a vector of pointers")
}

fn expect_numbers(inst: Inst, index: usize) -> Checked {
    expect(inst, index, |ty| !has_pointers(ty), "a scalar or a vector of scalars")
}

pub(super) fn check(inst: Inst) -> Checked {
    let (result, source) = (type_at(inst, 0), type_at(inst, 1));
    let width = |ty: Type| ty.element().bits() as i64;
    match inst.opcode() {
        O::G_CONSTANT => check_constant(inst, SymbolKind::TypedInteger, "i32 7"),
        O::G_FCONSTANT => check_constant(inst, SymbolKind::Float, "float 1.0"),
        O::G_VSCALE => {
            let is_usable = symbol_at(inst, 1, SymbolKind::TypedInteger).is_some_and(|factor| !factor.ends_with(" 0"));
            require!(is_usable, inst, "G_VSCALE needs a factor other than 0, such as `i32 1`");
            Ok(())
        }
        O::G_PHI => inst.indexed_regs().try_for_each(|(index, _)| expect_same(inst, 0, index)),
        O::G_ASSERT_SEXT | O::G_ASSERT_ZEXT => {
            expect_immediate(inst, 2, 1..=width(source) - 1).and_then(|()| check_assertion(inst))
        }
        O::G_SEXT_INREG => expect_immediate(inst, 2, 1..=width(source) - 1),
        O::G_ASSERT_ALIGN => expect_immediate(inst, 2, 1..=i64::MAX),
        O::G_BITCAST => {
            require!(result != source, inst, "a bitcast must change the type");
            require!(result.bits() == source.bits(), inst, "{source} and {result} differ in size");
            require!(result.is_pointer() == source.is_pointer(), inst, "use G_PTRTOINT or G_INTTOPTR for a pointer");
            Ok(())
        }
        O::G_INTTOPTR => expect_pointers(inst, 0).and(expect_numbers(inst, 1)).and(expect_same_shape(inst, 0, 1)),
        O::G_PTRTOINT => expect_numbers(inst, 0).and(expect_pointers(inst, 1)).and(expect_same_shape(inst, 0, 1)),
        O::G_ADDRSPACE_CAST => {
            expect_pointers(inst, 0).and(expect_pointers(inst, 1)).and(expect_same_shape(inst, 0, 1))?;
            require!(result.address_space() != source.address_space(), inst, "this must change the address space");
            Ok(())
        }
        O::G_PTR_ADD => {
            expect_pointers(inst, 1).and(expect_numbers(inst, 2))?;
            let bits = source.address_space().map_or(0, index_bits);
            require!(
                width(type_at(inst, 2)) == i64::from(bits),
                inst[2],
                "an offset from {source} must have {bits} bits"
            );
            Ok(())
        }
        O::G_PTRMASK => expect_pointers(inst, 0).and(expect_numbers(inst, 2)).and(expect_same_shape(inst, 0, 2)),
        O::G_SEXT | O::G_ZEXT | O::G_ANYEXT | O::G_FPEXT => {
            require!(width(result) > width(source), inst, "{result} is no wider than {source}");
            check_conversion(inst)
        }
        O::G_TRUNC | O::G_FPTRUNC | O::G_TRUNC_SSAT_S | O::G_TRUNC_SSAT_U | O::G_TRUNC_USAT_U => {
            require!(width(result) < width(source), inst, "{result} is no narrower than {source}");
            check_conversion(inst)
        }
        O::G_LROUND | O::G_LLROUND => check_conversion(inst),
        O::G_SCMP | O::G_UCMP => {
            check_conversion(inst).and(expect(inst, 0, |ty| width(ty) >= 2, "at least 2 bits wide"))
        }
        O::G_IS_FPCLASS => check_conversion(inst).and(expect_immediate(inst, 2, 0..=1023)),
        O::G_ICMP | O::G_FCMP => expect_same_shape(inst, 0, 2),
        O::G_SELECT if source.is_vector() => expect_same_shape(inst, 0, 1),
        O::G_SMIN | O::G_SMAX | O::G_UMIN | O::G_UMAX => expect(inst, 0, |ty| !ty.is_pointer(), "a number"),
        O::G_BSWAP => expect(inst, 0, |ty| width(ty) % 16 == 0, "a multiple of 16 bits wide"),
        O::G_SBFX | O::G_UBFX => expect(inst, 0, |ty| !ty.is_vector(), "a scalar"),
        O::G_SHL | O::G_LSHR | O::G_ASHR | O::G_ROTL | O::G_ROTR => {
            let agree = source.is_vector() == type_at(inst, 2).is_vector();
            require!(agree, inst[2], "the value and the amount must both be vectors, or neither");
            Ok(())
        }
        O::G_EXTRACT => check_field(inst, source, result, 2),
        O::G_INSERT => check_field(inst, result, type_at(inst, 2), 3),
        O::G_UBSANTRAP => expect_immediate(inst, 0, -128..=127),
        _ => Ok(()),
    }
}

fn check_constant(inst: Inst, kind: SymbolKind, example: &str) -> Checked {
    expect(inst, 0, |ty| !ty.is_vector(), "a scalar or a pointer")?;
    let written = symbol_at(inst, 1, kind).and_then(|text| text.split(' ').next());
    require!(written.is_some(), inst[1], "{} needs a typed value, such as `{example}`", inst.opcode().name());
    let bits = match written.unwrap_or_default() {
        "half" | "bfloat" => 16,
        "float" => 32,
        "double" => 64,
        other => other.trim_start_matches(char::is_alphabetic).parse().unwrap_or(0),
    };
    let result = type_at(inst, 0);
    require!(bits == result.bits(), inst[1], "this value has {bits} bits, but the result is {result}");
    Ok(())
}

fn check_conversion(inst: Inst) -> Checked {
    expect_numbers(inst, 0).and(expect_numbers(inst, 1)).and(expect_same_shape(inst, 0, 1))
}

/// An assertion is later replaced by its source, so it can leave the class or bank open but not change it.
fn check_assertion(inst: Inst) -> Checked {
    let info = |index| Some(inst.function.virt_reg(inst.reg(index)?.reg.virt()?));
    let Some((result, source)) = info(0).zip(info(1)) else { return Ok(()) };
    let keeps_bank = result.bank.is_none() || source.class.is_some() || result.bank == source.bank;
    let keeps_class = result.class.is_none() || result.class == source.class;
    require!(keeps_bank && keeps_class, inst[0], "{} cannot change the class or bank", inst.opcode().name());
    Ok(())
}

fn check_field(inst: Inst, whole: Type, field: Type, offset_index: usize) -> Checked {
    require!(field.bits() < whole.bits(), inst, "{field} must be narrower than {whole}");
    expect_immediate(inst, offset_index, 0..=(whole.bits() - field.bits()) as i64)
}

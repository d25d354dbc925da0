//! Typed integers and floating-point constants, brought into the form in which LLVM prints them.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::tag;
use nom::character::complete::{char, digit1, hex_digit1, one_of};
use nom::combinator::{opt, recognize};
use nom::sequence::preceded;

use super::cursor::{Cursor, Parsed, fail};
use super::token::{self, Token};
use crate::diagnostic::Span;

/// Reads the value after `iN`, and appends it with a blank before it.
pub(super) fn integer(cursor: &mut Cursor, bits: u32, text: &mut String) -> Parsed<()> {
    cursor.skip_blanks();
    let start = *cursor;
    let written = cursor.parse("an integer", alt((recognize((opt(char('-')), digit1)), tag("true"), tag("false"))))?;
    let value = match written {
        "true" | "false" if bits == 1 => Some(i128::from(written == "true")),
        "true" | "false" => return start.expected("an integer"),
        _ if bits == 0 => return fail(cursor.span_since(start.at), "an integer type cannot have 0 bits"),
        _ => written.parse().ok().or(written.parse::<u128>().ok().map(|value| value as i128)),
    };
    text.push(' ');
    match value {
        Some(value) if bits == 1 => text.push_str(if value & 1 == 1 { "true" } else { "false" }),
        Some(value) if bits <= 128 => text.push_str(&(value << (128 - bits) >> (128 - bits)).to_string()),
        _ => text.push_str(written),
    }
    Ok(())
}

fn decimal(input: &str) -> Token<'_, f64> {
    let exponent = opt((one_of("eE"), opt(one_of("+-")), digit1));
    recognize((opt(one_of("+-")), digit1, char('.'), opt(digit1), exponent)).map_res(str::parse).parse(input)
}

/// Reads the value after the name of a floating-point type, and appends it with a blank before it.
pub(super) fn float(cursor: &mut Cursor, ty: &str, text: &mut String) -> Parsed<()> {
    cursor.skip_blanks();
    let start = cursor.at;
    let (prefix, width) = match ty {
        "half" => ("0xH", 4),
        "bfloat" => ("0xR", 4),
        _ => ("0xL", 32),
    };
    let printed = match cursor.try_parse(preceded(tag(prefix), hex_digit1)) {
        Some(digits) => Some(format!("{prefix}{:0>width$}", digits.to_ascii_uppercase()))
            .filter(|_| digits.len() <= width && !matches!(ty, "float" | "double")),
        None => {
            let what = "a floating-point number, such as `1.0`";
            let value = cursor.parse(what, alt((token::hexadecimal.map(f64::from_bits), decimal)))?;
            match ty {
                "half" => narrowed(value, 5, 10).map(|bits| format!("{prefix}{bits:04X}")),
                "bfloat" => narrowed(value, 8, 7).map(|bits| format!("{prefix}{bits:04X}")),
                "float" => narrowed(value, 8, 23).map(|_| shortest(value)),
                "double" => Some(shortest(value)),
                _ => None,
            }
        }
    };
    let Some(printed) = printed else {
        return fail(cursor.span_since(start), format!("a `{ty}` cannot hold this value exactly"));
    };
    text.extend([" ", &printed]);
    Ok(())
}

/// Six significant digits if they are exact, and otherwise the bits of the double.
fn shortest(value: f64) -> String {
    let rounded = format!("{value:.5e}");
    match rounded.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) if rounded.parse() == Ok(value) => format!("{digits}0e{exponent:+03}"),
        _ => format!("0x{:X}", value.to_bits()),
    }
}

/// The bits of `value` in a narrower binary format, if that holds it exactly.
fn narrowed(value: f64, exponent_bits: u32, fraction_bits: u32) -> Option<u64> {
    let bits = value.to_bits();
    let sign = bits >> 63 << (exponent_bits + fraction_bits);
    let (exponent, fraction) = ((bits >> 52 & 0x7ff) as i32 - 1023, bits & ((1 << 52) - 1));
    let bias = (1 << (exponent_bits - 1)) - 1;
    let (biased, significand, extra_shift) = match exponent {
        _ if value == 0.0 => return Some(sign),
        1024 => (2 * bias + 1, fraction, 0),
        _ if exponent > bias => return None,
        _ if exponent > -bias => (exponent + bias, fraction, 0),
        _ => (0, fraction | 1 << 52, (1 - bias - exponent) as u32),
    };
    let shift = 52 - fraction_bits + extra_shift;
    (significand.trailing_zeros() >= shift).then(|| sign | (biased as u64) << fraction_bits | significand >> shift)
}

/// A constant of the pool as it is printed, and the alignment of its type. Only scalars are normalized.
pub(super) fn pool_value(written: &str) -> (String, u64) {
    let mut cursor = Cursor::new(written, Span::new(0, written.len()));
    let ty = cursor.name().text;
    let mut text = ty.to_owned();
    let (bits, read) = match (ty, ty.strip_prefix('i').and_then(|bits| bits.parse().ok())) {
        (_, Some(bits)) => (bits, integer(&mut cursor, bits, &mut text)),
        ("half" | "bfloat", _) => (16, float(&mut cursor, ty, &mut text)),
        ("float", _) => (32, float(&mut cursor, ty, &mut text)),
        _ => (64, float(&mut cursor, ty, &mut text)),
    };
    let align = u64::from(bits.div_ceil(8).min(8).next_power_of_two());
    (if read.is_ok() && cursor.is_at_end() { text } else { written.to_owned() }, align)
}

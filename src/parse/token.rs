//! nom parsers for the tokens that MIR and LLVM IR share.

use std::borrow::Cow;

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, tag_no_case, take_till, take_while1};
use nom::character::complete::{self as character, char, hex_digit1, one_of, space0, space1};
use nom::combinator::success;
use nom::sequence::{delimited, preceded};

use super::cursor::is_name_byte;
use crate::mir::LowLevelType;
use crate::mir::address_space::{FLAT, GLOBAL, PRIVATE};

pub(super) type Token<'a, T> = nom::IResult<&'a str, T, ()>;

/// A mark and the blanks around it.
pub(super) fn mark<'a>(mark: char) -> impl Parser<&'a str, Output = char, Error = ()> {
    delimited(space0, char(mark), space0)
}

pub(super) fn parenthesized<'a, T>(
    inner: impl Parser<&'a str, Output = T, Error = ()>,
) -> impl Parser<&'a str, Output = T, Error = ()> {
    delimited(mark('('), inner, (space0, char(')')))
}

pub(super) fn hexadecimal(input: &str) -> Token<'_, u64> {
    preceded(tag_no_case("0x"), hex_digit1).map_res(|digits| u64::from_str_radix(digits, 16)).parse(input)
}

/// A decimal or hexadecimal number.
pub(super) fn unsigned(input: &str) -> Token<'_, u64> {
    alt((hexadecimal, character::u64)).parse(input)
}

pub(super) fn power_of_two(input: &str) -> Token<'_, u64> {
    character::u64.map_opt(|number: u64| number.is_power_of_two().then_some(number)).parse(input)
}

/// ` + 8` or ` - 8`; zero if there is none.
pub(super) fn offset(input: &str) -> Token<'_, i64> {
    let written = (space0, one_of("+-"), space0, character::i128)
        .map_res(|(_, sign, _, size)| i64::try_from(if sign == '-' { size.saturating_neg() } else { size }));
    alt((written, success(0))).parse(input)
}

pub(super) fn bare_name(input: &str) -> Token<'_, &str> {
    take_while1(|c: char| c.is_ascii() && is_name_byte(c as u8)).parse(input)
}

/// The text between double quotes, with its escapes as written.
pub(super) fn quoted(input: &str) -> Token<'_, &str> {
    delimited(char('"'), take_till(|c| c == '"' || c == '\n'), char('"')).parse(input)
}

/// The name after a sigil, quoted or not, without its escapes.
pub(super) fn symbol_name(input: &str) -> Token<'_, Cow<'_, str>> {
    alt((bare_name.map(Cow::Borrowed), quoted.map(unescape))).parse(input)
}

/// Resolves `\\` and `\XX`. Bytes that make no UTF-8 become the replacement character.
pub(super) fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return Cow::Borrowed(text);
    }
    Cow::Owned(String::from_utf8_lossy(&unescape_bytes(text)).into_owned())
}

pub(super) fn unescape_bytes(text: &str) -> Vec<u8> {
    let digit = |byte: &u8| (*byte as char).to_digit(16);
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    loop {
        let (byte, width) = match rest {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => digit(high).zip(digit(low)).map_or((b'\\', 1), |(h, l)| ((h * 16 + l) as u8, 3)),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[width..];
    }
}

/// `!N`.
pub(super) fn metadata_number(input: &str) -> Token<'_, u32> {
    preceded(char('!'), character::u32).parse(input)
}

/// `addrspace(N)`, or the data layout's space for allocas, globals or programs.
pub(super) fn address_space(input: &str) -> Token<'_, u32> {
    let named = alt((tag("\"A\"").map(|_| PRIVATE), tag("\"G\"").map(|_| GLOBAL), tag("\"P\"").map(|_| FLAT)));
    preceded(tag("addrspace"), parenthesized(character::u32.or(named))).parse(input)
}

/// `s32`, `p1` or `<4 x s16>`.
pub(super) fn low_level_type(input: &str) -> Token<'_, LowLevelType> {
    let count = character::u16.map_opt(|count| (count > 0).then_some(count));
    let vector = delimited(mark('<'), (count, space1, char('x'), space1, element_type), (space0, char('>')))
        .map_opt(|(count, .., element)| (element.bits() > 0).then(|| LowLevelType::vector(count, element)));
    alt((element_type, vector)).parse(input)
}

fn element_type(input: &str) -> Token<'_, LowLevelType> {
    let scalar = preceded(char('s'), character::u16).map(|bits| LowLevelType::scalar(bits.into()));
    let pointer = preceded(char('p'), character::u32);
    alt((scalar, pointer.map_opt(|space| (space < 1 << 24).then(|| LowLevelType::pointer(space))))).parse(input)
}

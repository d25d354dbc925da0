//! The address spaces of an IR function's pointers.

use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::space0;
use nom::combinator::opt;
use nom::sequence::preceded;

use super::{IrValue, scan};
use crate::diagnostic::Span;
use crate::parse::cursor::{Cursor, is_name_byte};
use crate::parse::token;

/// The address space that a value points into. `None` if it is evidently not a pointer.
pub(in crate::parse) fn address_space_of(value: IrValue) -> Option<u32> {
    let definition = match value {
        IrValue::Argument(ty) => return address_space_of_type(ty),
        IrValue::Instruction(definition) => definition,
        IrValue::Block => return None,
    };
    let mut operands = scan::comma_separated(definition);
    match definition.split(' ').next()? {
        "alloca" => Some(operands.find_map(|part| token::address_space(part).ok()).map_or(0, |found| found.1)),
        "getelementptr" | "select" | "atomicrmw" | "va_arg" => address_space_of_type(operands.nth(1)?),
        "bitcast" | "addrspacecast" | "inttoptr" => address_space_of_type(definition.rsplit_once(" to ")?.1),
        "extractvalue" => {
            let aggregate = operands.next()?.trim_start_matches("extractvalue");
            let member = operands.map_while(|index| index.parse().ok()).try_fold(aggregate, member_type);
            Some(member.and_then(address_space_of_type).unwrap_or(0))
        }
        _ => address_space_of_type(operands.next()?),
    }
}

/// Of the struct or array type that `text` starts with. `None` for a type that has only a name there.
fn member_type(text: &str, index: usize) -> Option<&str> {
    let text = text.trim_start().trim_start_matches('<');
    let whole = scan::token(&mut Cursor::new(text, Span::new(0, text.len()))).ok()?.text;
    match whole.strip_prefix('{') {
        Some(fields) => scan::comma_separated(fields.strip_suffix('}')?).nth(index),
        None => Some(whole.strip_prefix('[')?.strip_suffix(']')?.split_once(" x ")?.1),
    }
}

/// The address space of the first pointer type in `text`.
pub(in crate::parse) fn address_space_of_type(text: &str) -> Option<u32> {
    let is_joined = |at: Option<usize>| at.and_then(|at| text.as_bytes().get(at)).is_some_and(|&b| is_name_byte(b));
    let mut found = text.match_indices("ptr").map(|found| found.0);
    match found.find(|&at| !is_joined(at.checked_sub(1)) && !is_joined(Some(at + 3))) {
        Some(at) => {
            Some(preceded((tag("ptr"), space0), opt(token::address_space)).parse(&text[at..]).ok()?.1.unwrap_or(0))
        }
        // The older spelling: `i32 addrspace(1)*`.
        None => {
            let pointee = &text[..text.find('*')?];
            let written = pointee.rfind("addrspace").and_then(|at| token::address_space(&pointee[at..]).ok());
            Some(written.map_or(0, |found| found.1))
        }
    }
}

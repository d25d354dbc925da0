//! The local names of an IR function, and the address spaces of its pointers.

use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::{char, space0};
use nom::combinator::opt;
use nom::sequence::{delimited, preceded, terminated};

use super::scan;
use crate::diagnostic::Span;
use crate::mir::{IrBody, IrFunction, IrValue, Module};
use crate::parse::cursor::{Cursor, is_name_byte};
use crate::parse::token::{self, mark};

/// Indexes a function's arguments, instructions and blocks. This reads the whole function, so keep the result.
pub fn ir_body<'a>(module: &'a Module, function: &IrFunction) -> IrBody<'a> {
    let mut body = IrBody::default();
    let mut unnamed = 0;
    for parameter in scan::comma_separated(&module.source()[function.parameters.range()]) {
        let (ty, name) = match parameter.rfind('%').map(|at| (at, token::symbol_name(&parameter[at + 1..]))) {
            Some((at @ 1.., Ok(("", name)))) => (parameter[..at].trim_ascii_end(), name),
            _ if parameter == "..." => continue,
            _ => (parameter, unnamed.to_string().into()),
        };
        unnamed += usize::from(name.starts_with(|c: char| c.is_ascii_digit()));
        body.values.insert(name, IrValue::Argument(ty));
    }
    body.slot_bound = body.values.len() + 1;
    let Some(span) = function.body else { return body };
    if module.ir.is_none() {
        body.values.insert("entry".into(), IrValue::Block);
        body.slot_bound = 0;
    }
    let mut cursor = Cursor::new(module.source(), span);
    body.values.reserve(span.len as usize / 64);
    while scan::skip_trivia(&mut cursor) {
        body.slot_bound += 2;
        if let Some(name) = cursor.try_parse(delimited(char('%'), token::symbol_name, mark('='))) {
            let start = cursor.at;
            cursor.skip_to_line_end();
            while cursor.since(start).text.trim_ascii_end().ends_with(',') && scan::skip_trivia(&mut cursor) {
                cursor.skip_to_line_end();
            }
            body.values.insert(name, IrValue::Instruction(cursor.since(start).text.trim_ascii_end()));
        } else if let Some(name) = cursor.try_parse(terminated(token::symbol_name, char(':'))) {
            body.values.insert(name, IrValue::Block);
        } else {
            cursor.next_line();
        }
    }
    body
}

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

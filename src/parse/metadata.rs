//! Metadata in a machine function: references, expressions, locations and `machineMetadataNodes`.

use nom::character::complete::{self as character, char};
use nom::multi::separated_list0;
use nom::sequence::preceded;

use super::cursor::{Cursor, Parsed, Word, fail, unknown};
use super::limits::MAX_NESTING;
use super::reader::Reader;
use super::token::{self, mark, parenthesized};
use super::yaml::Fields;
use crate::mir::{MachineMetadata, MetadataId, MetadataOperand, Text};

/// The fields of a `!DILocation`, in printing order.
const LOCATION_FIELDS: [&str; 7] = ["line", "column", "scope", "inlinedAt", "isImplicitCode", "atomGroup", "atomRank"];

impl<'a> Reader<'a> {
    /// `!N`, of the module or of the function.
    pub(super) fn metadata_id(&self, cursor: &mut Cursor) -> Parsed<MetadataId> {
        let start = cursor.at;
        let number = cursor.parse("a metadata node, such as `!0`", token::metadata_number)?;
        match self.module.metadata.ids.get(&number).copied().or_else(|| self.machine_metadata.get(number)) {
            Some(id) => Ok(id),
            None => fail(cursor.span_since(start), format!("the metadata node `!{number}` is not defined")),
        }
    }

    /// Reads a node and appends it as it is printed.
    pub(super) fn metadata(&self, cursor: &mut Cursor, text: &mut String) -> Parsed<()> {
        self.nested_metadata(cursor, text, 0)
    }

    pub(super) fn metadata_text(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Text> {
        let (start, mut text) = (cursor.at, std::mem::take(&mut self.scratch));
        text.clear();
        self.metadata(cursor, &mut text)?;
        let kept = self.keep(&text, cursor.span_since(start));
        self.scratch = text;
        Ok(kept)
    }

    pub(super) fn debug_location(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Text> {
        let start = *cursor;
        let is_location = |node: &str| node.trim_start_matches("distinct ").starts_with("!DILocation");
        let node = match cursor.peek_ahead(1).is_ascii_digit() {
            true => self.module.metadata(self.metadata_id(&mut start.clone())?),
            false => Some(cursor.rest()),
        };
        if node.is_some_and(is_location) { self.metadata_text(cursor) } else { start.expected("a `!DILocation`") }
    }

    fn nested_metadata(&self, cursor: &mut Cursor, text: &mut String, depth: usize) -> Parsed<()> {
        let start = cursor.at;
        if cursor.eat_keyword("!DIExpression") {
            let parts = parenthesized(separated_list0(mark(','), token::bare_name));
            text.extend(["!DIExpression(", &cursor.parse("`(OPERATIONS)`", parts)?.join(", "), ")"]);
        } else if cursor.eat_keyword("!DILocation") {
            if depth == MAX_NESTING {
                return fail(cursor.span_since(start), format!("locations are nested more than {MAX_NESTING} deep"));
            }
            let location = self.location(cursor, start, depth)?;
            match self.module.metadata.numbered_location(&location) {
                Some(id) => push_reference(text, id),
                None => text.push_str(&location),
            }
        } else {
            let id = self.metadata_id(cursor)?;
            if let Some(&node) = self.module.metadata.spelled_out.get(&id) {
                return self.nested_metadata(&mut Cursor::new(self.module.source(), node), text, depth);
            }
            if self.module.metadata(id).is_none() {
                return fail(cursor.span_since(start), "only a memory operand can use machine metadata");
            }
            push_reference(text, id);
        }
        Ok(())
    }

    fn location(&self, cursor: &mut Cursor, start: usize, depth: usize) -> Parsed<String> {
        let mut values = [const { String::new() }; LOCATION_FIELDS.len()];
        cursor.expect_mark(b'(')?;
        loop {
            let key = cursor.name();
            let Some(position) = LOCATION_FIELDS.iter().position(|&field| field == key.text) else {
                return unknown("field of a location", key, LOCATION_FIELDS);
            };
            if !values[position].is_empty() {
                return fail(key.span(), format!("the field `{}` is given twice", key.text));
            }
            cursor.expect_mark(b':')?;
            let value = &mut values[position];
            match key.text {
                "scope" => push_reference(value, self.scope(cursor)?),
                "inlinedAt" => self.nested_metadata(cursor, value, depth + 1)?,
                "isImplicitCode" if cursor.eat_keyword("false") => {}
                "isImplicitCode" => value.push_str(cursor.parse("`true` or `false`", nom::bytes::tag("true"))?),
                _ => match cursor.parse("a number", character::u64)? {
                    0 if key.text != "line" => {}
                    number => *value = number.to_string(),
                },
            }
            if !cursor.eat_mark(b',') {
                break;
            }
        }
        cursor.expect_mark(b')')?;
        if values[0].is_empty() || values[2].is_empty() {
            return fail(cursor.span_since(start), "a location needs a `line` and a `scope`");
        }
        let given = LOCATION_FIELDS.iter().zip(&values).filter(|field| !field.1.is_empty());
        Ok(format!(
            "!DILocation({})",
            given.map(|(key, value)| format!("{key}: {value}")).collect::<Vec<_>>().join(", ")
        ))
    }

    fn scope(&self, cursor: &mut Cursor) -> Parsed<MetadataId> {
        let (start, id) = (*cursor, self.metadata_id(cursor)?);
        let is_scope = self.module.metadata(id).is_some() && !self.module.metadata.spelled_out.contains_key(&id);
        if is_scope { Ok(id) } else { start.expected("a scope of the IR") }
    }

    /// Nodes may refer to later ones, so all are numbered before any is read.
    pub(super) fn machine_metadata(&mut self, fields: &mut Fields) {
        let (first, room) = (self.module.metadata.used, self.module.metadata.room_for_own_nodes());
        let mut count = 0;
        let tuples = fields.scalars("machineMetadataNodes", |node| {
            node.text()?;
            let mut cursor = Cursor::new(self.module.source(), node.span);
            let (number, _) = cursor.parse("`!N =`", (token::metadata_number, mark('=')))?;
            if count == room {
                return fail(node.span, format!("beside IR with unused metadata, a function can have {room} nodes"));
            }
            self.machine_metadata.define(number, node.span, MetadataId::new(first + count))?;
            count += 1;
            Ok(cursor)
        });
        for mut cursor in tuples.unwrap_or_default() {
            let mut pool = std::mem::take(&mut self.function.pool);
            let tuple = tuple(&mut cursor, |at| self.metadata_id(at), |word| pool.add(&word.text.replace("''", "'")));
            self.function.pool = pool;
            self.function.header.metadata.extend(fields.check(tuple));
        }
    }
}

/// `distinct !{!0, !"text"}`, to the end of the cursor.
pub(super) fn tuple(
    cursor: &mut Cursor,
    node: impl Fn(&mut Cursor) -> Parsed<MetadataId>,
    mut keep: impl FnMut(Word) -> Text,
) -> Parsed<MachineMetadata> {
    let mut tuple = MachineMetadata { is_distinct: cursor.eat_keyword("distinct"), operands: Vec::new() };
    cursor.parse("`!{`", (char('!'), mark('{')))?;
    while cursor.peek() != b'}' {
        tuple.operands.push(match cursor.try_parse(preceded(char('!'), token::quoted)) {
            Some(text) => MetadataOperand::String(keep(Word { text, start: cursor.at - 1 - text.len() })),
            None => MetadataOperand::Node(node(cursor)?),
        });
        if !cursor.eat_mark(b',') {
            break;
        }
    }
    cursor.expect_mark(b'}')?;
    if cursor.is_at_end() { Ok(tuple) } else { cursor.expected("the end of the node") }
}

fn push_reference(text: &mut String, id: MetadataId) {
    text.extend(["!", itoa::Buffer::new().format(id.number())]);
}

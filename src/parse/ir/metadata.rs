//! Numbers the IR's metadata nodes as llc prints them: in the order in which a walk of the module first meets them.

use memchr::memchr3;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::scan;
use crate::diagnostic::Span;
use crate::mir::{MetadataId, Module};
use crate::parse::cursor::{Cursor, Parsed, defined_twice, fail};
use crate::parse::metadata::tuple;
use crate::parse::{MAX_NESTING, token};

/// The fields that a walk follows first, where that is not the order in which they are written.
const FIELD_ORDERS: [(&str, &[&str]); 13] = [
    ("!DICompileUnit", &["file", "enums", "retainedTypes", "globals", "imports", "macros"]),
    (
        "!DISubprogram",
        &["file", "scope", "type", "unit", "declaration", "retainedNodes", "containingType", "templateParams"],
    ),
    ("!DILexicalBlock", &["file", "scope"]),
    ("!DIDerivedType", &["file", "scope", "size", "offset", "baseType", "extraData"]),
    ("!DICompositeType", &["file", "scope", "size", "offset", "baseType", "elements", "vtableHolder"]),
    ("!DILocalVariable", &["scope", "file", "type"]),
    ("!DIGlobalVariable(", &["scope", "file", "type", "declaration", "templateParams"]),
    ("!DILocation", &["scope", "inlinedAt"]),
    ("!DILabel", &["scope", "file"]),
    ("!DIImportedEntity", &["scope", "entity", "file", "elements"]),
    ("!DIModule", &["file", "scope"]),
    ("!DITemplateValueParameter", &["type", "value"]),
    ("!DISubrange(", &["count", "lowerBound", "upperBound", "stride"]),
];

/// At least this many numbers are left free before those of the loose nodes.
const LOOSE_GAP: u32 = 5000;

struct Definition {
    number: u32,
    /// The `!N` before the `=`.
    label: Span,
    text: Span,
}

#[derive(Default)]
pub(super) struct Graph {
    definitions: Vec<Definition>,
    positions: FxHashMap<u32, usize>,
    /// Pieces of the IR that may refer to nodes. The three lists are walked in this order.
    pub global_roots: Vec<Span>,
    pub named_roots: Vec<Span>,
    pub function_roots: Vec<Span>,
}

/// A `!N`, or else a node that is written in place.
#[derive(Clone, Copy)]
struct Mention {
    span: Span,
    number: Option<u32>,
}

/// The nodes in printing order.
#[derive(Default)]
struct Ranking<'a> {
    texts: Vec<Span>,
    /// For each definition, its node's position in `texts`.
    ranks: Vec<Option<u32>>,
    /// Nodes that read the same are one, unless they are `distinct`.
    by_text: FxHashMap<&'a str, u32>,
}

/// Moves to after the next `!` that is outside strings and comments, and returns where it is.
fn next_mark(cursor: &mut Cursor) -> Option<usize> {
    loop {
        cursor.at += memchr3(b'!', b'"', b';', cursor.rest_bytes())? + 1;
        match cursor.since(cursor.at - 1).text {
            "\"" => cursor.at += memchr::memchr(b'"', cursor.rest_bytes())? + 1,
            ";" => cursor.next_line(),
            _ => return Some(cursor.at - 1),
        }
    }
}

/// Each `!N`, however deep it is.
fn references(source: &str, span: Span) -> impl Iterator<Item = (Span, u32)> {
    let mut cursor = Cursor::new(source, span);
    std::iter::from_fn(move || {
        loop {
            let start = next_mark(&mut cursor)?;
            if cursor.peek().is_ascii_digit() {
                let number = cursor.number().unwrap_or(u32::MAX);
                return Some((cursor.span_since(start), number));
            }
        }
    })
}

/// The nodes that the rest of the cursor names or holds, but not those inside these.
fn mentions(mut cursor: Cursor) -> Parsed<SmallVec<[Mention; 8]>> {
    let mut found = SmallVec::new();
    while let Some(start) = next_mark(&mut cursor) {
        let number = cursor.try_parse(nom::character::complete::u32);
        let kind = if number.is_none() { cursor.name().text } else { "" };
        match cursor.peek() {
            _ if number.is_some() => {}
            b'{' if kind.is_empty() => _ = scan::bracketed(&mut cursor, b'{', b'}')?,
            b'(' if kind.starts_with("DI") => _ = scan::bracketed(&mut cursor, b'(', b')')?,
            _ => continue,
        }
        found.push(Mention { span: cursor.span_since(start), number });
    }
    Ok(found)
}

/// A node's operands, in the order in which a walk follows them.
fn operands(source: &str, node: Span) -> Parsed<SmallVec<[Mention; 8]>> {
    let mut cursor = Cursor::new(source, node);
    cursor.eat_keyword("distinct");
    let order = FIELD_ORDERS.iter().find(|entry| cursor.sees(entry.0));
    cursor.eat(b'!');
    let mut operands = mentions(cursor)?;
    if let Some((_, fields)) = order {
        operands.sort_by_key(|operand| {
            let before = source[..operand.span.start as usize].trim_ascii_end().trim_end_matches(':');
            let field = &before[before.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len()..];
            fields.iter().position(|known| *known == field).unwrap_or(fields.len())
        });
    }
    Ok(operands)
}

impl Graph {
    pub fn define(&mut self, number: u32, label: Span, text: Span) -> Parsed<()> {
        if let Some(first) = self.positions.insert(number, self.definitions.len()) {
            return defined_twice(&format!("`!{number}`"), label, self.definitions[first].label);
        }
        self.definitions.push(Definition { number, label, text });
        Ok(())
    }

    fn position_of(&self, reference: Span, number: u32) -> Parsed<usize> {
        match self.positions.get(&number) {
            Some(&position) => Ok(position),
            None => fail(reference, format!("the metadata node `!{number}` is not defined")),
        }
    }

    /// Fills in the module's metadata, and the edits that bring the IR's text in line with it.
    pub fn number(self, module: &mut Module) -> Parsed<()> {
        let (source, metadata) = (&*module.source, &mut module.metadata);
        let Ranking { mut texts, ranks, .. } = self.rank_used_nodes(source)?;
        metadata.used = texts.len() as u32;
        let bound = (texts.len() + ranks.iter().filter(|rank| rank.is_none()).count()) as u32;
        metadata.first_loose_number = (bound + 1).next_multiple_of(LOOSE_GAP) + LOOSE_GAP;
        for (definition, rank) in self.definitions.iter().zip(ranks) {
            let id = metadata.id_at(rank.unwrap_or(texts.len() as u32));
            texts.extend(rank.is_none().then_some(definition.text));
            metadata.ids.insert(definition.number, id);
        }
        let ids = &metadata.ids;
        let id_of = |reference, number| self.position_of(reference, number).map(|_| ids[&number]);
        for (&text, rank) in texts.iter().zip(0..) {
            metadata.texts.push(renumbered(source, text, id_of)?.into());
            if rank < metadata.used {
                continue;
            }
            let (id, mut cursor) = (metadata.id_at(rank), Cursor::new(source, text));
            let node = |at: &mut Cursor| id_of(text, at.parse("a node", token::metadata_number)?);
            if cursor.sees("!DIExpression") || cursor.sees("!DILocation") {
                metadata.spelled_out.insert(id, text);
            } else if let Ok(tuple) = tuple(&mut cursor, node, |string| string.span().into()) {
                metadata.loose_tuples.insert(id, tuple);
            }
        }
        if ids.iter().any(|(written, id)| *written != id.number()) {
            module.ir_edits = self.edits(source, id_of)?;
        }
        Ok(())
    }

    /// Renumbers every reference, and removes the definitions that repeat another.
    fn edits(&self, source: &str, id_of: impl Fn(Span, u32) -> Parsed<MetadataId>) -> Parsed<Vec<(Span, String)>> {
        let (mut edits, mut defined) = (Vec::new(), FxHashSet::default());
        let mut kept = [&self.global_roots[..], &self.named_roots, &self.function_roots].concat();
        for &Definition { number, label, text } in &self.definitions {
            let whole = Span { start: label.start, len: text.start + text.len - label.start };
            match defined.insert(id_of(label, number)?) {
                true => kept.push(whole),
                false => edits.push((whole, String::new())),
            }
        }
        for (span, number) in kept.into_iter().flat_map(|span| references(source, span)) {
            edits.push((span, format!("!{}", id_of(span, number)?.number())));
        }
        Ok(edits)
    }

    fn rank_used_nodes<'a>(&self, source: &'a str) -> Parsed<Ranking<'a>> {
        let mut ranking = Ranking { ranks: vec![None; self.definitions.len()], ..Ranking::default() };
        let anywhere_in = |&span: &Span| mentions(Cursor::new(source, span));
        let roots = (self.global_roots.iter().map(anywhere_in))
            .chain(self.named_roots.iter().map(|&span| operands(source, span)))
            .chain(self.function_roots.iter().map(anywhere_in));
        let mut pending = Vec::new();
        for root in roots {
            pending.extend(root?.into_iter().rev().map(|mention| (mention, 0)));
            while let Some((mention, depth)) = pending.pop() {
                if depth > MAX_NESTING {
                    return fail(mention.span, format!("metadata is nested more than {MAX_NESTING} levels deep"));
                }
                if let Some(node) = self.rank(source, mention, &mut ranking)? {
                    let depth = if mention.number.is_some() { 0 } else { depth + 1 };
                    pending.extend(operands(source, node)?.into_iter().rev().map(|operand| (operand, depth)));
                }
            }
        }
        Ok(ranking)
    }

    /// Gives a node the next number, unless it has one or takes none. Returns its text if it is new.
    fn rank<'a>(&self, source: &'a str, mention: Mention, ranking: &mut Ranking<'a>) -> Parsed<Option<Span>> {
        let position = mention.number.map(|number| self.position_of(mention.span, number)).transpose()?;
        let node = position.map_or(mention.span, |position| self.definitions[position].text);
        let text = &source[node.range()];
        let takes_no_number = text.starts_with("!DIExpression") || text.starts_with("!DIArgList");
        if takes_no_number || position.is_some_and(|position| ranking.ranks[position].is_some()) {
            return Ok(None);
        }
        let next = ranking.texts.len() as u32;
        let rank = if text.starts_with("distinct") { next } else { *ranking.by_text.entry(text).or_insert(next) };
        if let Some(position) = position {
            ranking.ranks[position] = Some(rank);
        }
        ranking.texts.extend((rank == next).then_some(node));
        Ok((rank == next).then_some(node))
    }
}

/// The text with each `!N` replaced.
fn renumbered(source: &str, span: Span, id_of: impl Fn(Span, u32) -> Parsed<MetadataId>) -> Parsed<String> {
    let (mut text, mut copied) = (String::with_capacity(span.len as usize), span.start as usize);
    for (reference, written) in references(source, span) {
        text.push_str(&source[copied..=reference.start as usize]);
        text.push_str(itoa::Buffer::new().format(id_of(reference, written)?.number()));
        copied = reference.range().end;
    }
    text.push_str(&source[copied..span.range().end]);
    Ok(text)
}

//! Numbers the IR's metadata nodes as llc prints them: in the order in which a walk of the module first meets them.

use memchr::memchr3;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::diagnostic::Span;
use crate::mir::{MetadataId, Module};
use crate::parse::cursor::{Cursor, Parsed, fail};
use crate::parse::token;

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
    /// The `!N` before the `=`.
    label: Span,
    text: Span,
}

#[derive(Default)]
pub(super) struct Graph {
    definitions: Vec<(u32, Definition)>,
    positions: FxHashMap<u32, usize>,
    /// Pieces of the IR that may refer to nodes. The three lists are walked in this order.
    pub global_roots: Vec<Span>,
    pub named_roots: Vec<Span>,
    pub function_roots: Vec<Span>,
}

/// Each `!N` outside strings and comments.
fn references(source: &str, span: Span) -> impl Iterator<Item = (Span, u32)> {
    let mut cursor = Cursor::new(source, span);
    std::iter::from_fn(move || {
        loop {
            cursor.at += memchr3(b'!', b'"', b';', cursor.rest_bytes())?;
            let (start, found) = (cursor.at, cursor.peek());
            cursor.at += 1;
            match found {
                b'"' => cursor.at += memchr::memchr(b'"', cursor.rest_bytes())? + 1,
                b';' => cursor.next_line(),
                _ if !cursor.peek().is_ascii_digit() => {}
                _ => {
                    let number = cursor.number().unwrap_or(u32::MAX);
                    return Some((cursor.span_since(start), number));
                }
            }
        }
    })
}

/// The text with each `!N` replaced.
fn renumbered(source: &str, span: Span, mut number_of: impl FnMut(Span, u32) -> Parsed<MetadataId>) -> Parsed<String> {
    let (mut text, mut copied) = (String::with_capacity(span.len as usize), span.start as usize);
    for (reference, written) in references(source, span) {
        text.push_str(&source[copied..=reference.start as usize]);
        text.push_str(itoa::Buffer::new().format(number_of(reference, written)?.number()));
        copied = reference.range().end;
    }
    text.push_str(&source[copied..span.range().end]);
    Ok(text)
}

impl Graph {
    pub fn define(&mut self, number: u32, label: Span, text: Span) -> Parsed<()> {
        if let Some(first) = self.positions.insert(number, self.definitions.len()) {
            return fail(label, format!("`!{number}` is defined twice"))
                .map_err(|error| Box::new(error.with_label(self.definitions[first].1.label, "first defined here")));
        }
        self.definitions.push((number, Definition { label, text }));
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
        let source = &module.source;
        let (order, used) = self.printing_order(source)?;
        let metadata = &mut module.metadata;
        metadata.used = used as u32;
        metadata.first_loose_number = (order.len() as u32 + 1).next_multiple_of(LOOSE_GAP) + LOOSE_GAP;
        let mut ids = vec![MetadataId::new(0); order.len()];
        for (&position, rank) in order.iter().zip(0..) {
            ids[position] = metadata.id_at(rank);
        }
        let id_of = |reference, number| Ok(ids[self.position_of(reference, number)?]);
        for &position in &order {
            metadata.texts.push(renumbered(source, self.definitions[position].1.text, id_of)?.into());
        }
        metadata.ids = self.definitions.iter().map(|entry| entry.0).zip(ids.iter().copied()).collect();
        for &position in &order[used..] {
            let mut text = Cursor::new(source, self.definitions[position].1.text);
            let node =
                |at: &mut Cursor| at.parse("a node", token::metadata_number).and_then(|n| id_of(Span::default(), n));
            let tuple = crate::parse::metadata::tuple(&mut text, node, |string| string.span().into());
            metadata.loose_tuples.extend(tuple.ok().map(|tuple| (ids[position], tuple)));
        }
        if metadata.ids.iter().any(|(written, id)| *written != id.number()) {
            let definitions = self.definitions.iter().flat_map(|entry| [&entry.1.label, &entry.1.text]);
            for (span, number) in self.roots().chain(definitions).flat_map(|&span| references(source, span)) {
                module.ir_edits.push((span, format!("!{}", id_of(span, number)?.number())));
            }
        }
        Ok(())
    }

    fn roots(&self) -> impl Iterator<Item = &Span> {
        self.global_roots.iter().chain(&self.named_roots).chain(&self.function_roots)
    }

    /// Every definition's position. Those that llc would drop or print in place come last, from the returned count on.
    fn printing_order(&self, source: &str) -> Parsed<(Vec<usize>, usize)> {
        let mut is_numbered = vec![false; self.definitions.len()];
        let (mut order, mut pending) = (Vec::with_capacity(self.definitions.len()), Vec::new());
        for root in self.roots().flat_map(|&span| references(source, span)) {
            pending.push(root);
            while let Some((reference, number)) = pending.pop() {
                let position = self.position_of(reference, number)?;
                let text = self.definitions[position].1.text;
                if !is_numbered[position] && !source[text.range()].starts_with("!DIExpression") {
                    is_numbered[position] = true;
                    order.push(position);
                    pending.extend(operands(source, text).into_iter().rev());
                }
            }
        }
        let reached = order.len();
        order.extend((0..is_numbered.len()).filter(|&position| !is_numbered[position]));
        Ok((order, reached))
    }
}

fn operands(source: &str, span: Span) -> SmallVec<[(Span, u32); 8]> {
    let mut operands: SmallVec<[(Span, u32); 8]> = references(source, span).collect();
    let text = source[span.range()].trim_start_matches("distinct").trim_ascii_start();
    if let Some((_, fields)) = FIELD_ORDERS.iter().find(|entry| text.starts_with(entry.0)) {
        operands.sort_by_key(|(reference, _)| {
            let before = source[..reference.start as usize].trim_ascii_end().trim_end_matches(':');
            let field = &before[before.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len()..];
            fields.iter().position(|known| *known == field).unwrap_or(fields.len())
        });
    }
    operands
}

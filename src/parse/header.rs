//! Reads a function's document: the top-level fields here, the rest in the order that numbers things as llc does.

use std::sync::Arc;

use super::cursor::{Cursor, Parsed, fail};
use super::documents::Document;
use super::reader::Reader;
use super::yaml::{self, Entry, Fields, FromNode, Node, Value};
use crate::diagnostic::{Diagnostic, Span};
use crate::mir::{DebugSubstitution, Function, FunctionLiveIn, Header, Module, PoolConstant, Properties};

const JUMP_TABLE_KINDS: [&str; 7] = [
    "block-address",
    "gp-rel64-block-address",
    "gp-rel32-block-address",
    "label-difference32",
    "label-difference64",
    "inline",
    "custom32",
];

pub(super) fn read(module: &Arc<Module>, document: &Document) -> Result<Function, Vec<Diagnostic>> {
    let ir = &module.functions[document.ir_function];
    let subtarget = module.subtarget_of(ir).map_err(|error| {
        let is_from_ir = ["target-cpu", "target-features"].iter().any(|key| ir.attributes.has(key));
        vec![Diagnostic { span: is_from_ir.then(|| module.globals[&ir.name].span), ..error }]
    })?;
    let header = Header {
        name: document.name.clone(),
        span: document.name_span,
        ir_function: document.ir_function,
        calling_convention: ir.calling_convention,
        allocation_history: allocation_history(module.source(), document).map(Into::into).unwrap_or_default(),
        ..Header::default()
    };
    let mut reader = Reader::new(module, Function::new(module.clone(), subtarget, header), document.span.len as usize);
    let mut fields = top_level(&mut reader, document).map_err(|error| vec![*error])?;
    let claims = reader.document(&mut fields);
    reader.errors.extend(fields.finish());
    if reader.errors.is_empty() {
        reader.settle_properties(&claims);
        reader.function.update_reserved();
    }
    if reader.errors.is_empty() { Ok(reader.function) } else { Err(reader.errors) }
}

fn allocation_history(source: &str, document: &Document) -> Option<Span> {
    let (above_name, _) = source[..document.name_span.start as usize].rsplit_once('\n')?;
    let history = above_name.rsplit('\n').next()?.strip_prefix(Header::HISTORY_MARK)?;
    Some(Span::new(above_name.len() - history.len(), history.len()))
}

fn top_level<'a>(reader: &mut Reader<'a>, document: &Document) -> Parsed<Fields<'a>> {
    let mut yaml = yaml::Reader::new(reader.module.source(), document.span);
    let (column, mut entries) = (yaml.column(), Vec::with_capacity(40));
    while let Some(key) = yaml.key(column)? {
        let node = match key.text {
            "registers" => yaml.value_with_shortcut(column, |line| reader.printed_row(line))?,
            "body" if lacks_bar(yaml.cursor) => {
                return fail(key.span(), "the blocks must follow `body: |`, with the bar");
            }
            _ => yaml.value(column)?,
        };
        entries.push(Entry { key, node });
    }
    if !yaml.cursor.is_at_end() {
        return yaml.misindented(column);
    }
    Ok(Fields::new(Node { span: document.name_span, value: Value::Map(entries) }))
}

fn lacks_bar(after_key: Cursor) -> bool {
    after_key.rest().trim_ascii_start().starts_with(['b', ';'])
}

/// A property that follows from the body, as the file states it.
struct Claim {
    property: Properties,
    holds: bool,
    span: Span,
}

/// Reads an `id`.
pub(super) fn id(fields: &mut Fields) -> Option<(u32, Span)> {
    fields.require("id", |node| Ok((u32::from_node(node)?, node.span)))
}

impl<'a> Reader<'a> {
    fn document(&mut self, fields: &mut Fields<'a>) -> Vec<Claim> {
        fields.take("name");
        self.function.header.alignment = fields.alignment("alignment");
        let claims = self.stated_properties(fields);
        fields.mappings("registers", |entry| self.table_entry(entry));
        self.function.header.live_ins = fields.mappings("liveins", |entry| self.live_in(entry));
        self.function.header.callee_saved_registers = fields.scalars("calleeSavedRegisters", |n| self.physical_in(n));
        self.machine_metadata(fields);
        let body = fields.read("body", |node| match node.value {
            Value::Lines => Ok(node.span),
            _ => node.expected("`|`, and the blocks on the lines below it"),
        });
        let blocks = self.declare_blocks(body.unwrap_or_default());
        self.frame(fields);
        fields.scalars("callSites", |site| fail::<()>(site.span, "AMDGPU keeps no call site information"));
        self.function.header.debug_substitutions = fields.mappings("debugValueSubstitutions", debug_substitution);
        fields.mappings("constants", |entry| self.pool_constant(entry));
        fields.mapping("machineFunctionInfo", |info| self.function_info(info));
        fields.mapping("jumpTable", |tables| self.jump_tables(tables));
        fields.scalars("calledGlobals", |call| fail::<()>(call.span, "AMDGPU keeps no list of called globals"));
        self.fill_blocks(&blocks);
        self.check_classes();
        claims
    }

    fn stated_properties(&mut self, fields: &mut Fields) -> Vec<Claim> {
        let mut claims = Vec::new();
        for (property, key) in Properties::KEYS {
            let Some((holds, span)) = fields.read(key, |node| Ok((bool::from_node(node)?, node.span))) else {
                continue;
            };
            self.function.header.properties.set(property, holds);
            claims.extend(Properties::COMPUTED.contains(property).then_some(Claim { property, holds, span }));
        }
        claims
    }

    /// A file may claim less than its body allows, but not more.
    fn settle_properties(&mut self, claims: &[Claim]) {
        let (actual, witnesses) = super::properties::of(&self.function);
        let stated = claims.iter().fold(Properties::empty(), |all, claim| all | claim.property);
        self.function.header.properties |= actual - stated;
        for claim in claims.iter().filter(|claim| claim.holds != (claim.property == Properties::HAS_FAKE_USES)) {
            if let Some(witness) = witnesses.iter().find(|witness| witness.property == claim.property) {
                let error = Diagnostic::at(witness.span, witness.message);
                self.errors.push(error.with_label(claim.span, "stated here"));
            }
        }
    }

    fn live_in(&mut self, entry: &mut Fields) -> Option<FunctionLiveIn> {
        let register = entry.require("reg", |node| self.physical_in(node));
        let copy = entry
            .read("virtual-reg", |node| require_number(node).and_then(|()| self.within(node, Self::virtual_register)));
        Some(FunctionLiveIn { register: register?, copy })
    }

    fn pool_constant(&mut self, entry: &mut Fields) -> Option<()> {
        let id = id(entry);
        let value = entry.require("value", |node| Ok(super::constants::pool_value(node.text()?)));
        let align = entry.read("alignment", Node::alignment);
        entry.read("isTargetSpecific", |node| if bool::from_node(node)? { node.expected("`false`") } else { Ok(()) });
        let ((number, span), (value, natural_align)) = (id?, value?);
        let constant = PoolConstant { value: self.function.pool.add(&value), align: align.unwrap_or(natural_align) };
        self.function.header.constants.push(constant);
        entry.check(self.constants.define(number, span, self.function.header.constants.len() - 1))
    }

    fn jump_tables(&mut self, fields: &mut Fields) {
        let kind = fields.read("kind", |node| node.one_of("jump table kind", &JUMP_TABLE_KINDS.map(|k| (k, k))));
        self.function.header.jump_tables.kind = kind.unwrap_or("custom32");
        fields.mappings("entries", |entry| {
            let id = id(entry);
            let blocks = entry.scalars("blocks", |node| self.within(node, |reader, at| reader.block_reference(at)));
            let tables = &mut self.function.header.jump_tables.tables;
            tables.push(blocks.unwrap_or_default());
            entry.check(self.jump_tables.define(id?.0, id?.1, tables.len() - 1))
        });
    }
}

fn debug_substitution(entry: &mut Fields) -> Option<DebugSubstitution> {
    let [inst, operand, new_inst, new_operand, subregister] =
        ["srcinst", "srcop", "dstinst", "dstop", "subreg"].map(|key| entry.require(key, u32::from_node));
    Some(DebugSubstitution { from: (inst?, operand?), to: (new_inst?, new_operand?), subregister: subregister? })
}

/// The header is printed with numbers, so a name in it would lose its register.
pub(super) fn require_number(node: &Node) -> Parsed<()> {
    let is_named = node.text()?.strip_prefix('%').is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
    if is_named { node.expected("a register with a number, such as `%0`") } else { Ok(()) }
}

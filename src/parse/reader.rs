//! The state of reading one function: what has been built, and what the file's names and numbers stand for.

use std::borrow::Cow;
use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Parsed, defined_twice, fail};
use super::ir::IrBody;
use super::limits::MAX_ERRORS_PER_FUNCTION;
use super::number_map::NumberMap;
use super::yaml::Node;
use crate::diagnostic::{Diagnostic, Span};
use crate::mir::{
    BlockId, FrameIndex, Function, IdVec, MemOperand, MetadataId, Module, Operand, SymbolId, Text, VirtReg,
};

/// Things that a header lists with an `id`, and where each id is written.
pub(super) struct Numbered<T> {
    /// What a reference starts with, such as `%stack.`.
    prefix: &'static str,
    entries: NumberMap<(T, Span)>,
}

impl<T: Copy> Numbered<T> {
    fn new(prefix: &'static str, text_bytes: usize) -> Numbered<T> {
        Numbered { prefix, entries: NumberMap::new(text_bytes) }
    }

    pub fn define(&mut self, number: u32, span: Span, value: T) -> Parsed<()> {
        if let Some((_, first)) = self.entries.get(number) {
            return defined_twice(&format!("`{}{number}`", self.prefix), span, first);
        }
        self.entries.insert(number, (value, span));
        Ok(())
    }

    pub fn get(&self, number: u32) -> Option<T> {
        Some(self.entries.get(number)?.0)
    }

    /// Reads the prefix and the number.
    pub fn reference(&self, cursor: &mut Cursor) -> Parsed<T> {
        let start = cursor.at;
        if !cursor.eat_text(self.prefix) {
            return cursor.expected(&format!("`{}N`", self.prefix));
        }
        match self.get(cursor.number()?) {
            Some(value) => Ok(value),
            None => fail(cursor.span_since(start), format!("this function has no `{}`", cursor.since(start).text)),
        }
    }
}

pub(super) struct Reader<'a> {
    pub module: &'a Module,
    pub function: Function,
    pub errors: Vec<Diagnostic>,
    ir_body: OnceCell<IrBody<'a>>,
    /// Those that a `blockaddress` points into, by position in the module.
    pub other_ir_bodies: FxHashMap<usize, IrBody<'a>>,
    pub numbered_regs: NumberMap<VirtReg>,
    pub named_regs: FxHashMap<&'a str, VirtReg>,
    /// Where each register's class or bank is first given; empty until then.
    pub declarations: IdVec<VirtReg, Span>,
    pub blocks: Numbered<BlockId>,
    pub stack: Numbered<FrameIndex>,
    pub fixed_stack: Numbered<FrameIndex>,
    pub constants: Numbered<usize>,
    pub jump_tables: Numbered<usize>,
    pub machine_metadata: Numbered<MetadataId>,
    pub symbols: FxHashMap<Cow<'a, str>, SymbolId>,
    /// The parts of the instruction being read. An operand comes with its position.
    pub operands: Vec<(Operand, u32)>,
    pub ties: Vec<Tie>,
    pub memory: Vec<MemOperand>,
    pub has_ties: bool,
    /// A buffer for the printed form of an operand.
    pub scratch: String,
}

/// A `(tied-def N)`.
pub(super) struct Tie {
    pub def: usize,
    pub read: usize,
    pub span: Span,
}

impl<'a> Reader<'a> {
    pub fn new(module: &'a Module, function: Function, text_bytes: usize) -> Reader<'a> {
        Reader {
            module,
            function,
            errors: Vec::new(),
            ir_body: OnceCell::new(),
            other_ir_bodies: FxHashMap::default(),
            numbered_regs: NumberMap::new(text_bytes),
            named_regs: FxHashMap::default(),
            declarations: IdVec::default(),
            blocks: Numbered::new("%bb.", text_bytes / 4),
            stack: Numbered::new("%stack.", text_bytes / 16),
            fixed_stack: Numbered::new("%fixed-stack.", text_bytes / 16),
            constants: Numbered::new("%const.", 0),
            jump_tables: Numbered::new("%jump-table.", 0),
            machine_metadata: Numbered::new("!", 0),
            symbols: FxHashMap::default(),
            operands: Vec::new(),
            ties: Vec::new(),
            memory: Vec::new(),
            has_ties: false,
            scratch: String::new(),
        }
    }

    pub fn ir_body(&self) -> &IrBody<'a> {
        self.ir_body.get_or_init(|| IrBody::of(self.module, self.function.ir()))
    }

    /// Records the error, if there is one.
    pub fn check<T>(&mut self, result: Parsed<T>) -> Option<T> {
        result.map_err(|error| self.errors.push(*error)).ok()
    }

    pub fn has_given_up(&self) -> bool {
        self.errors.len() >= MAX_ERRORS_PER_FUNCTION
    }

    /// A handle to `text`, which costs nothing if the input has exactly that at `span`.
    pub fn keep(&mut self, text: &str, span: Span) -> Text {
        if &self.module.source()[span.range()] == text { span.into() } else { self.function.pool.add(text) }
    }

    /// Reads all of a YAML scalar as MIR syntax.
    pub fn within<T>(&mut self, node: &Node, read: impl FnOnce(&mut Self, &mut Cursor<'a>) -> Parsed<T>) -> Parsed<T> {
        node.text()?;
        let mut cursor = Cursor::new(self.module.source(), node.span);
        cursor.skip_blanks();
        let value = read(self, &mut cursor)?;
        cursor.skip_blanks();
        if cursor.is_at_end() { Ok(value) } else { cursor.expected("the end of the value") }
    }
}

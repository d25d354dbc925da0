//! [`Function`]s to text, byte for byte as llc 22 prints them.

mod body;
mod dump;
mod header;
mod inline_asm;
mod instruction;
mod memory;
mod metadata;
mod module;
mod output;
mod yaml;

pub use module::module_prelude;

use crate::mir::{BlockId, Function, InstId, Properties, Reg};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Leave out what has its default value, as `-simplify-mir` does.
    pub simplify: bool,
    /// Print the `lr-split` flag, which llc 22 cannot read, even if the input did not have it.
    pub lr_split: bool,
}

struct Printer<'a> {
    function: &'a Function,
    options: Options,
    /// Whether instructions are for a listing, not for MIR.
    is_dump: bool,
    metadata: metadata::Numbering<'a>,
    out: &'a mut Vec<u8>,
}

impl<'a> Printer<'a> {
    fn new(function: &'a Function, options: &Options, out: &'a mut Vec<u8>) -> Printer<'a> {
        let lr_split = options.lr_split || function.header.has(Properties::SPELLS_LR_SPLIT);
        Printer {
            function,
            options: Options { lr_split, ..*options },
            is_dump: false,
            metadata: Default::default(),
            out,
        }
    }
}

/// Appends the function's whole document, from `---` to `...`.
pub fn function(function: &Function, options: &Options, out: &mut Vec<u8>) {
    Printer { metadata: metadata::Numbering::of(function), ..Printer::new(function, options, out) }.document();
}

/// Appends the lines after `body: |`.
pub fn body(function: &Function, options: &Options, out: &mut Vec<u8>) {
    Printer { metadata: metadata::Numbering::of(function), ..Printer::new(function, options, out) }.body();
}

fn piece(function: &Function, print: impl FnOnce(&mut Printer)) -> String {
    let mut out = Vec::new();
    print(&mut Printer::new(function, &Options::default(), &mut out));
    String::from_utf8_lossy(&out).into_owned()
}

/// One instruction, without indentation or line break.
pub fn instruction(function: &Function, inst: InstId) -> String {
    piece(function, |printer| printer.instruction(function.inst(inst)))
}

/// One instruction as llc's listings show it, with the class of every register and all ties.
pub fn dumped_instruction(function: &Function, inst: InstId) -> String {
    piece(function, |printer| {
        printer.is_dump = true;
        printer.instruction(function.inst(inst));
    })
}

/// One operand, as it would stand after the opcode.
pub fn operand(function: &Function, inst: InstId, index: usize) -> String {
    piece(function, |printer| printer.lone_operand(function.inst(inst), index))
}

/// A register as the output names it. [`Function::spelling`] gives the input's name.
pub fn register(function: &Function, reg: impl Into<Reg>) -> String {
    piece(function, |printer| printer.register(reg.into()))
}

/// A block's label, without the colon.
pub fn label(function: &Function, block: BlockId) -> String {
    piece(function, |printer| printer.label(block))
}

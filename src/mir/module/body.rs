//! The local names of an IR function.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

/// What a local name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IrValue<'a> {
    /// The type and attributes, such as `ptr addrspace(1) noalias`.
    Argument(&'a str),
    /// The text after the `=`, such as `getelementptr i8, ptr %p, i64 4`.
    Instruction(&'a str),
    Block,
}

/// The arguments, instructions and blocks of an IR function. `parse::ir_body` makes one.
#[derive(Debug, Default)]
pub struct IrBody<'a> {
    pub(crate) values: FxHashMap<Cow<'a, str>, IrValue<'a>>,
    /// A value or block that is written with no name at all has a number below this.
    pub(crate) slot_bound: usize,
}

impl<'a> IrBody<'a> {
    /// Looks up a name or number that has no `%`, quotes or escapes.
    pub fn value(&self, name: &str) -> Option<IrValue<'a>> {
        self.values.get(name).copied()
    }
}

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
    pub(crate) named: FxHashMap<Cow<'a, str>, IrValue<'a>>,
    /// Each unnamed value's written number and itself, by printed number.
    pub(crate) numbered: Vec<(u32, IrValue<'a>)>,
}

//! Text to [`Function`]s.
//!
//! [`split`] reads what the functions of a file share; [`function`] then reads each one, independently of the others.
//! The result is what llc 22 holds after reading the same text: registers, blocks, stack objects and metadata are
//! renumbered, and operands that no pass looks into are brought into the form in which llc prints them.

mod blocks;
mod constants;
mod cursor;
mod documents;
mod frame;
mod function_info;
mod header;
mod instruction;
mod ir;
mod limits;
mod memory;
mod metadata;
mod module;
mod number_map;
mod operand;
mod properties;
mod reader;
mod register;
mod register_table;
mod symbol;
mod token;
mod yaml;

use std::sync::Arc;

pub use documents::Document;
pub use ir::{IrBody, IrValue, comma_separated};
pub use limits::*;
pub use module::{Rejected, TargetOptions, split};

use crate::diagnostic::Diagnostic;
use crate::mir::{Function, Module};

/// Reads one machine function. The errors are in the order of the file.
pub fn function(module: &Arc<Module>, document: &Document) -> Result<Function, Vec<Diagnostic>> {
    header::read(module, document).map_err(|mut errors| {
        errors.sort_by_key(|error| error.span);
        errors.truncate(MAX_ERRORS_PER_FUNCTION);
        errors
    })
}

/// Reads every function of a file, one after another, for the target that `options` or the file's IR name.
pub fn functions(source: &str, options: &TargetOptions) -> Result<Vec<Function>, Vec<Diagnostic>> {
    let (module, documents) =
        split(source.to_owned().into(), options, &Default::default()).map_err(|bad| bad.diagnostics)?;
    let (mut functions, mut errors) = (Vec::new(), Vec::new());
    for document in &documents {
        match function(&module, document) {
            Ok(function) => functions.push(function),
            Err(found) => errors.extend(found),
        }
    }
    if errors.is_empty() { Ok(functions) } else { Err(errors) }
}

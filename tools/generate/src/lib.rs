//! Random valid machine functions, and the checks that a pass must pass on each.
//!
//! A seed first gives a [`sketch`]: blocks of statements over mutable variables. Each [`Form`] then spells that out.

mod allocated;
mod control;
mod sketch;
mod ssa;
mod statements;
mod trial;

pub use trial::{Outcome, shrink, trial};

/// The stage of compilation that a function is at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Form {
    /// Virtual registers with one def each, and PHIs
    Ssa,
    /// Virtual registers that are written many times, in whole or in part
    Virtual,
    /// Physical registers, with live-in lists
    Allocated,
}

/// A file with one function. Its RUN line names the target, which depends on the seed.
pub fn function(form: Form, seed: u64) -> String {
    let sketch = control::Builder::sketch(form, seed);
    let body = match form {
        Form::Ssa => ssa::body(&sketch),
        Form::Virtual => sketch.virtual_body(),
        Form::Allocated => allocated::body(&sketch),
    };
    sketch.header(seed) + &body + "...\n"
}

/// The flags that name the target of a generated file.
pub fn target_flags(text: &str) -> impl Iterator<Item = &str> {
    text.lines().next().unwrap_or_default().split(' ').filter(|word| word.starts_with("-m"))
}

//! The one table of passes. Each pass describes itself in its own file.

use super::Context;
use crate::diagnostic::Diagnostic;
use crate::mir::{Function, Properties};

/// In the order of llc's pipeline, then the passes that are in none.
pub static PASSES: &[&Pass] = &[
    &super::licm::EARLY,
    &super::coalesce::PASS,
    &super::rename_subregs::PASS,
    &super::narrow_tuples::PASS,
    &super::scheduler::PASS,
    &super::greedy::EMPTY_ASSIGNMENT,
    &super::greedy::PASS,
    &super::rewriter::PASS,
    &super::rounds::slot_coloring::PASS,
    &super::rounds::sgpr_spills::PASS,
    &super::rounds::whole_wave::PREALLOCATE,
    &super::rounds::whole_wave::LOWER_COPIES,
    &super::rounds::whole_wave::RESERVE,
    &super::rounds::image_addresses::PASS,
    &super::rounds::matrix_chains::PASS,
    &super::rounds::last_loads::PASS,
    &super::copy_propagation::PASS,
    &super::licm::LATE,
    &super::expand::PASS,
    &super::live_intervals::COMPUTE,
    &super::live_intervals::PRINT,
    &super::machine_verifier::PASS,
    &super::print_pressure::PASS,
    &super::rematerialize::PASS,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingKind {
    /// `name`, `name=true` or `name=false`.
    Switch,
    /// `name=N`.
    Number,
    /// `name=word`.
    Choice(&'static [&'static str]),
}

/// A parameter or an option that a pass reads.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub name: &'static str,
    pub kind: SettingKind,
    pub help: &'static str,
}

impl Setting {
    pub const fn switch(name: &'static str, help: &'static str) -> Setting {
        Setting { name, kind: SettingKind::Switch, help }
    }

    pub const fn number(name: &'static str, help: &'static str) -> Setting {
        Setting { name, kind: SettingKind::Number, help }
    }
}

/// Runs on a verified function. An error is the user's to fix, and no MIR is printed after it.
pub type Run = fn(&mut Function, &mut Context) -> Result<(), Diagnostic>;

pub struct Pass {
    /// As `-run-pass` spells it.
    pub name: &'static str,
    /// Other spellings, such as that of `-passes`.
    pub aliases: &'static [&'static str],
    pub summary: &'static str,
    /// Written `name<first;second=2>`.
    pub parameters: &'static [Setting],
    /// Flags of llc that it obeys.
    pub options: &'static [Setting],
    /// Whether it can run while virtual registers lack a class.
    pub accepts_generic: bool,
    /// Whether it leaves an `optnone` function alone.
    pub is_optimization: bool,
    /// Whether an allocator's assignment and spill slots still hold after it has changed the code.
    pub keeps_allocation: bool,
    /// Whether the first def of a part must be `undef`. llc's own later passes get code that lacks the flag.
    pub needs_undef_flags: bool,
    /// The driver refuses a function that lacks one of these.
    pub requires: Properties,
    pub establishes: Properties,
    pub clears: Properties,
    pub run: Run,
}

impl Pass {
    /// A pass with nothing else to declare, to finish a struct expression with.
    pub const fn new(name: &'static str, summary: &'static str, run: Run) -> Pass {
        Pass {
            name,
            aliases: &[],
            summary,
            parameters: &[],
            options: &[],
            accepts_generic: false,
            is_optimization: false,
            keeps_allocation: false,
            needs_undef_flags: false,
            requires: Properties::empty(),
            establishes: Properties::empty(),
            clears: Properties::empty(),
            run,
        }
    }

    pub fn spellings(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    pub fn named(name: &str) -> Option<&'static Pass> {
        PASSES.iter().copied().find(|pass| pass.spellings().any(|spelling| spelling == name))
    }
}

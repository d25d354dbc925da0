//! What a pass is given besides its function: settings, analyses, and places for what it has to say.

use crate::analysis::Analyses;
use crate::diagnostic::Span;
use crate::mir::{Function, InstId};
use std::any::Any;

/// Named values from the command line: a pass's parameters, or llc's options for passes.
/// The command line has checked each against its [`Setting`](super::Setting).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings(Vec<(&'static str, u64)>);

impl Settings {
    /// A switch is 0 or 1, and a choice is the position of its word.
    pub fn set(&mut self, name: &'static str, value: u64) {
        self.0.push((name, value));
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.0.iter().rfind(|(known, _)| *known == name).map(|&(_, value)| value)
    }

    pub fn switch(&self, name: &str) -> Option<bool> {
        self.number(name).map(|value| value != 0)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.switch(name) == Some(true)
    }
}

/// One decision of a pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation {
    pub span: Span,
    pub text: String,
}

/// Where a pass tells what it did. The driver empties it after each pass.
#[derive(Default)]
pub struct Journal {
    /// `None` unless the user asked for this pass's explanations.
    pub explanations: Option<Vec<Explanation>>,
    pub counts: Vec<(&'static str, u64)>,
    /// What a printing pass writes to standard error.
    pub listing: String,
}

impl Journal {
    pub fn is_explaining(&self) -> bool {
        self.explanations.is_some()
    }

    /// Explains a decision about an instruction. `text` runs only if the user asked.
    #[inline]
    pub fn explain(&mut self, function: &Function, inst: InstId, text: impl FnOnce() -> String) {
        if self.is_explaining() {
            self.explain_at(function.inst(inst).span(), text);
        }
    }

    #[inline]
    pub fn explain_at(&mut self, span: Span, text: impl FnOnce() -> String) {
        if let Some(explanations) = &mut self.explanations {
            explanations.push(Explanation { span, text: text() });
        }
    }

    /// Counts one event for `-stats`, such as "copies joined".
    pub fn count(&mut self, what: &'static str) {
        match self.counts.iter_mut().find(|(known, _)| *known == what) {
            Some((_, count)) => *count += 1,
            None => self.counts.push((what, 1)),
        }
    }
}

/// What one pass leaves for a later one, with one value of each type.
#[derive(Default)]
pub struct Handover(Vec<Box<dyn Any>>);

impl Handover {
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.iter().find_map(|value| value.downcast_ref())
    }

    pub fn take<T: Any>(&mut self) -> Option<T> {
        let position = self.0.iter().position(|value| value.is::<T>())?;
        self.0.swap_remove(position).downcast().ok().map(|value| *value)
    }

    pub fn put<T: Any>(&mut self, value: T) {
        self.take::<T>();
        self.0.push(Box::new(value));
    }
}

/// Lives as long as one function is being worked on. The fields are public so that they can be borrowed apart.
#[derive(Default)]
pub struct Context {
    /// llc's options, such as `stress-regalloc`.
    pub options: Settings,
    /// What stands between `<` and `>` after the name of the running pass.
    pub parameters: Settings,
    /// Whether no pass will run after this one, so that analyses need not be kept up to date.
    pub is_last_pass: bool,
    pub analyses: Analyses,
    pub handover: Handover,
    pub journal: Journal,
}

//! Keeps analyses between passes, for as long as the function's revision says that they hold.

use super::{Dominators, Frequencies, Liveness, Loops};
use crate::mir::{Function, Revision};
use std::rc::Rc;

#[derive(Default)]
pub struct Analyses {
    cfg_revision: u32,
    dominators: Option<Rc<Dominators>>,
    loops: Option<Rc<Loops>>,
    frequencies: Option<Rc<Frequencies>>,
    liveness: Option<(Revision, Liveness)>,
}

impl Analyses {
    pub fn dominators(&mut self, function: &Function) -> Rc<Dominators> {
        if std::mem::replace(&mut self.cfg_revision, function.revision().cfg) != function.revision().cfg {
            (self.dominators, self.loops, self.frequencies) = (None, None, None);
        }
        self.dominators.get_or_insert_with(|| Rc::new(Dominators::compute(function))).clone()
    }

    pub fn loops(&mut self, function: &Function) -> Rc<Loops> {
        let dominators = self.dominators(function);
        self.loops.get_or_insert_with(|| Rc::new(Loops::compute(function, &dominators))).clone()
    }

    pub fn frequencies(&mut self, function: &Function) -> Rc<Frequencies> {
        let (dominators, loops) = (self.dominators(function), self.loops(function));
        self.frequencies.get_or_insert_with(|| Rc::new(Frequencies::compute(function, &dominators, &loops))).clone()
    }

    /// The liveness that an earlier pass kept, if the code has not changed since.
    pub fn kept_liveness(&self, function: &Function) -> Option<&Liveness> {
        self.liveness.as_ref().filter(|(revision, _)| *revision == function.revision()).map(|(_, liveness)| liveness)
    }

    /// The kept liveness, or else a fresh one. Hand it back with [`Analyses::keep_liveness`].
    pub fn take_liveness(&mut self, function: &mut Function) -> Liveness {
        match self.liveness.take() {
            Some((revision, liveness)) if revision == function.revision() => liveness,
            _ => Liveness::compute(function, self.dominators(function)),
        }
    }

    /// States that `liveness` describes the function as it is now.
    pub fn keep_liveness(&mut self, function: &Function, liveness: Liveness) {
        self.liveness = Some((function.revision(), liveness));
    }
}

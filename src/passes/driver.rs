//! Runs passes on one function and does the chores around each: preconditions, properties, checks and timing.

use std::time::{Duration, Instant};

use super::pipeline::Step;
use super::rounds::history;
use super::{Context, Pass, Settings};
use crate::diagnostic::Diagnostic;
use crate::equiv::{self, Verdict};
use crate::mir::{Function, Properties};
use crate::verify;

/// In each note about a pass that is neither proved nor refuted.
pub const UNDECIDED_NOTE: &str = "equivalence is undecided";

/// Some passes, or all.
#[derive(Clone, Default)]
pub struct Selection {
    pub all: bool,
    pub named: Vec<&'static Pass>,
}

impl Selection {
    pub const ALL: Selection = Selection { all: true, named: Vec::new() };

    pub fn contains(&self, pass: &Pass) -> bool {
        self.all || self.named.iter().any(|named| named.name == pass.name)
    }
}

/// What to do to each function.
#[derive(Clone, Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// llc's options for passes.
    pub options: Settings,
    /// The passes after which the verifier runs. It always runs on the input.
    pub verified: Selection,
    /// The passes whose updated live intervals are compared with fresh ones.
    pub audited: Selection,
    /// Whether each pass's result is compared with its input for meaning.
    pub verifies_equivalence: bool,
    /// The passes that explain their decisions.
    pub explained: Selection,
    /// Whether a run that stops between rounds of allocation leaves what another needs to go on exactly.
    pub records_history: bool,
}

/// Sees the function around each pass.
pub trait Watcher {
    fn before(&mut self, _step: &Step, _function: &Function) {}

    /// Called even if the pass or a check fails. `context.journal` holds what this pass alone has recorded.
    fn after(&mut self, _step: &Step, _function: &Function, _context: &mut Context, _time: Duration) {}

    /// A pass's result is neither proved to mean what its input does, nor shown to differ.
    fn doubt(&mut self, _note: Diagnostic) {}
}

impl Watcher for () {}

impl Plan {
    /// Verifies `function`, then runs the passes up to the first error.
    pub fn run(&self, function: &mut Function, watcher: &mut impl Watcher) -> Result<(), Vec<Diagnostic>> {
        require_none(verify::function(function))?;
        let mut context = Context { options: self.options.clone(), ..Context::default() };
        history::restore(&self.steps, function, &mut context);
        let mut earlier = Vec::new();
        self.steps.iter().enumerate().try_for_each(|(position, step)| {
            context.is_last_pass = position + 1 == self.steps.len() && !self.audited.contains(step.pass);
            self.run_step(step, function, &mut earlier, &mut context, watcher)
        })?;
        if self.records_history {
            history::record(&self.steps, function, &context);
        }
        Ok(())
    }

    fn run_step(
        &self,
        step: &Step,
        function: &mut Function,
        earlier: &mut Vec<Function>,
        context: &mut Context,
        watcher: &mut impl Watcher,
    ) -> Result<(), Vec<Diagnostic>> {
        let pass = step.pass;
        check_preconditions(pass, function).map_err(|diagnostic| vec![diagnostic])?;
        if function.header.has(Properties::FAILED_ISEL) && pass.name != super::machine_verifier::PASS.name {
            require_none(verify::even_if_abandoned(function))?;
        }
        if pass.needs_undef_flags
            && function.header.has(Properties::TRACKS_LIVENESS)
            && !function.header.has(Properties::SSA)
        {
            require_none(verify::missing_undef_flags(function))?;
        }
        context.parameters.clone_from(&step.parameters);
        context.journal = Default::default();
        context.journal.explanations = self.explained.contains(pass).then(Vec::new);
        watcher.before(step, function);
        earlier.extend(self.verifies_equivalence.then(|| function.clone()));
        let (started, revision) = (Instant::now(), function.revision());
        let is_skipped = pass.is_optimization && function.ir().attributes.has("optnone");
        let outcome = if is_skipped { Ok(()) } else { (pass.run)(function, context) };
        let time = started.elapsed();
        if function.revision() != revision && !pass.keeps_allocation {
            super::allocation::discard(context);
        }
        if context.analyses.kept_liveness(function).is_none() {
            // They are recorded by slot.
            context.handover.take::<super::debug_values::DebugValues>();
        }
        function.header.properties = (function.header.properties - pass.clears) | pass.establishes;
        watcher.after(step, function, context, time);
        outcome.map_err(|diagnostic| vec![diagnostic])?;
        let is_verified = self.verified.contains(pass) && !function.header.has(Properties::FAILS_VERIFICATION);
        let mut faults = if is_verified { verify::function(function) } else { Vec::new() };
        if faults.is_empty() && self.audited.contains(pass) {
            let kept = context.analyses.kept_liveness(function);
            faults.extend(kept.into_iter().flat_map(|kept| verify::live_intervals(function, kept)));
        }
        match faults.is_empty().then(|| compare(earlier, function)).flatten() {
            Some(Verdict::Different(finding)) => faults.push(finding.in_one_file("the function is different")),
            Some(Verdict::Undecided(finding)) => {
                watcher.doubt(finding.in_one_file(&format!("after `{}`: {UNDECIDED_NOTE}", step.label)));
            }
            _ => {}
        }
        faults.iter_mut().for_each(|fault| fault.message.insert_str(0, &format!("after `{}`: ", step.label)));
        require_none(faults)
    }
}

/// Removing a copy can let an older value reach a lane that was undefined. Later passes know from their live intervals
/// that nothing needs it, so it is enough that a result keeps the meaning of any `earlier` form.
fn compare(earlier: &[Function], result: &Function) -> Option<Verdict> {
    let is_proved = |verdict: &Verdict| matches!(verdict, Verdict::Proved { .. });
    let mut verdicts = earlier.iter().rev().map(|form| equiv::compare(form, result));
    let last = verdicts.next()?;
    Some(if is_proved(&last) { last } else { verdicts.find(is_proved).unwrap_or(last) })
}

fn require_none(faults: Vec<Diagnostic>) -> Result<(), Vec<Diagnostic>> {
    if faults.is_empty() { Ok(()) } else { Err(faults) }
}

fn check_preconditions(pass: &Pass, function: &Function) -> Result<(), Diagnostic> {
    let need = match (pass.requires - function.header.properties).iter().next() {
        Some(Properties::TRACKS_LIVENESS) => "`tracksRegLiveness: true`".to_owned(),
        Some(Properties::SSA) => "a function in SSA form".to_owned(),
        Some(Properties::NO_PHIS) => "a function without PHIs".to_owned(),
        Some(Properties::NO_VREGS) => "a function without virtual registers".to_owned(),
        Some(other) => format!("a function with the property {other:?}"),
        None => return check_classes(pass, function),
    };
    Err(Diagnostic::at(function.header.span, format!("`{}` needs {need}", pass.name)))
}

fn check_classes(pass: &Pass, function: &Function) -> Result<(), Diagnostic> {
    match function.first_without_class().filter(|_| !pass.accepts_generic) {
        Some(reg) => Err(Diagnostic::at(
            function.virt_reg(reg).written,
            format!("`{}` needs a class on every virtual register", pass.name),
        )
        .with_help("it runs after instruction selection")),
        None => Ok(()),
    }
}

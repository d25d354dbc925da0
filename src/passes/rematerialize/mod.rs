//! `rematerialize`: more waves, or less spilling, by recomputing values near their users.
//!
//! This file picks the goal. Each try at one is a few [`Sweep`]s, and is rolled back unless it pays.

mod load;
mod ranking;
mod split;
mod sweep;
mod threads;

use super::rematerializer::Rematerializer;
use super::{Context, Journal, Pass, Setting};
use crate::analysis::{Liveness, PressureLimits};
use crate::diagnostic::Diagnostic;
use crate::mir::Function;
use load::Load;
use ranking::Ranking;
use split::Split;
use sweep::Sweep;
pub(super) use threads::ThreadRules;

const WAVES: &str = "waves";

/// A clone in a loop may crowd code that a sweep has passed, so one is not always enough.
const MAX_SWEEPS: usize = 4;

pub const PASS: Pass = Pass {
    parameters: &[Setting::number(WAVES, "Stop at this many waves, instead of the most within reach")],
    is_optimization: true,
    needs_undef_flags: true,
    ..Pass::new("rematerialize", "Recomputes values near their users, for more waves or less spilling", run)
};

fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let most = function.header.info.budget.most_waves();
    let goal = context.parameters.number(WAVES).map_or(most, |waves| waves.clamp(1, most.into()) as u32);
    let mut liveness = context.analyses.take_liveness(function);
    let start = Load::of(function, &liveness);
    if start.waves >= goal && start.spills.most == 0 {
        context.analyses.keep_liveness(function, liveness);
        return Ok(());
    }
    let rules = ThreadRules::new(function, &liveness);
    let rematerializer = Rematerializer::with_filter(function, &liveness, threads::regions(function), |reg| {
        rules.allow_value(function, &liveness, reg)
    });
    let ranking = Ranking::new(function, &liveness, &rematerializer, &context.analyses.frequencies(function));
    let first_clone = function.inst_count();
    let mut search = Search { function, liveness: &mut liveness, rematerializer, ranking, first_clone };
    if let Some(outcome) = search.best(start, goal, &mut context.journal) {
        search.explain(start, &outcome, &mut context.journal);
        search.rematerializer.commit(search.function, search.liveness);
    }
    // The liveness is not kept: the slots of clones that were rolled back would skew a later pass's distances.
    Ok(())
}

/// What a try has done to the function.
struct Outcome {
    load: Load,
    splits: Vec<Split>,
    /// Instructions in the function.
    size: usize,
}

struct Search<'a> {
    function: &'a mut Function,
    liveness: &'a mut Liveness,
    rematerializer: Rematerializer,
    ranking: Ranking,
    /// The number of the first instruction that was not in the input.
    first_clone: usize,
}

impl Search<'_> {
    /// Leaves the function changed if that gains something, and otherwise as it was.
    fn best(&mut self, start: Load, goal: u32, journal: &mut Journal) -> Option<Outcome> {
        let mut waves = goal;
        while waves > start.waves {
            let limits = PressureLimits::for_waves(self.function, waves);
            let outcome = self.aim_for(limits);
            if outcome.load.waves >= waves && outcome.load.spills.most <= start.spills.most {
                return Some(self.economize(limits, outcome));
            }
            self.give_up(&outcome, &format!("{waves} waves"), journal);
            // A try that falls short has still removed all it could, which shows what is within reach.
            waves = outcome.load.waves.min(waves - 1);
        }
        if start.spills.most == 0 {
            return None;
        }
        let limits = PressureLimits::of_budget(self.function);
        let outcome = self.aim_for(limits);
        let Load { waves, spills, .. } = outcome.load;
        if waves >= start.waves && spills.most <= start.spills.most && spills.total < start.spills.total {
            return Some(self.economize(limits, outcome));
        }
        self.give_up(&outcome, "less spilling", journal);
        None
    }

    fn aim_for(&mut self, limits: PressureLimits) -> Outcome {
        let mut splits = Vec::new();
        for _ in 0..MAX_SWEEPS {
            let (load, new_splits) = Sweep::new(self, limits).run();
            if new_splits.is_empty() {
                return Outcome { load, splits, size: self.function.all_insts().count() };
            }
            splits.extend(new_splits);
            self.rematerializer.update_liveness(self.function, self.liveness);
        }
        Outcome { load: Load::of(self.function, self.liveness), splits, size: self.function.all_insts().count() }
    }

    /// A cheap value that was taken early may be needless beside a dear one that was taken later. So this tries again
    /// with those that were taken, the longest-lived first, and keeps the try that clones less.
    fn economize(&mut self, limits: PressureLimits, first: Outcome) -> Outcome {
        if first.splits.len() < 2 {
            return first;
        }
        self.start_over();
        self.ranking.favor(first.splits.iter().map(|split| split.original));
        let second = self.aim_for(limits);
        let is_as_good = second.load.waves >= first.load.waves
            && second.load.spills.most <= first.load.spills.most
            && second.load.spills.total <= first.load.spills.total;
        if is_as_good && (second.size, second.splits.len()) <= (first.size, first.splits.len()) {
            return second;
        }
        self.start_over();
        self.ranking.favor([]);
        self.aim_for(limits)
    }

    fn start_over(&mut self) {
        self.rematerializer.roll_back_all(self.function, self.liveness);
        // The slots of the clones stay, and would leave the next ones no room.
        self.liveness.slots.respace();
    }

    fn give_up(&mut self, outcome: &Outcome, goal: &str, journal: &mut Journal) {
        self.start_over();
        journal.count("tries rolled back");
        let span = outcome.load.worst.map_or(self.function.header.span, |inst| self.function.inst(inst).span());
        journal.explain_at(span, || {
            let (count, peak) = (outcome.splits.len(), outcome.load.describe(self.function));
            format!("rolled back the try for {goal}: {peak} stay live here (values moved: {count})")
        });
    }

    fn explain(&self, start: Load, outcome: &Outcome, journal: &mut Journal) {
        let function = &*self.function;
        for split in &outcome.splits {
            journal.count("values rematerialized");
            journal.explain(function, split.first_user, || {
                let places =
                    if split.sites > 1 { format!(", the first of {} places", split.sites) } else { String::new() };
                format!("{} is recomputed here{places}", function.spelling(split.original))
            });
        }
        journal.explain_at(function.header.span, || {
            let (before, after) = (start.describe(function), outcome.load.describe(function));
            let (old, new) = (start.spills.total, outcome.load.spills.total);
            let fall = (100 * old.saturating_sub(new)).checked_div(old);
            let spills = fall.map(|fall| format!("; the excess over the budget falls by {fall}%")).unwrap_or_default();
            format!("{} waves with {before} become {} with {after}{spills}", start.waves, outcome.load.waves)
        });
    }
}

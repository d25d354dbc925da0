//! `machine-scheduler`: orders instructions to hide latency, without using so many registers that waves are lost.
//!
//! [`stages`] goes over the [`region`]s several times. For each, an [`attempt`] builds the dependence [`graph`] and the
//! region's [`values`], lets the [`list`] scheduler choose an order, and has [`placement`] carry it out.

mod attempt;
mod choice;
mod clusters;
mod estimate;
mod graph;
mod hints;
mod list;
mod memory_edges;
mod metrics;
mod pipelines;
mod placement;
mod region;
mod register_edges;
mod sinking;
mod stages;
mod tuning;
mod units;
mod values;
mod zone;

use super::{Context, Pass, Setting, SettingKind};
use crate::analysis::alias::Aliases;
use crate::diagnostic::Diagnostic;
use crate::mir::Function;
use crate::target::Feature;
use attempt::Workbench;
use choice::Goal;
use stages::Stages;

const GOAL_NAMES: [&str; 3] = ["max-occupancy", "max-ilp", "max-memory-clause"];
const GOALS: [Goal; 3] = [Goal::Occupancy, Goal::Parallelism, Goal::MemoryClauses];
/// llc has these too. It reads any other name in an attribute as the default.
const MISSING_STRATEGIES: [&str; 3] = ["iterative-ilp", "iterative-minreg", "iterative-maxocc"];

const ENABLED: Setting = Setting::switch("enable-misched", "With `=false`, leave the order as it is");
const STRATEGY: Setting = Setting {
    name: "amdgpu-sched-strategy",
    kind: SettingKind::Choice(&GOAL_NAMES),
    help: "What to schedule for, unless the function's attribute says otherwise",
};
const CLUSTERING: Setting = Setting::switch("misched-cluster", "With `=false`, do not keep loads or stores together");
const NO_UNCLUSTERING: Setting =
    Setting::switch("amdgpu-disable-unclustered-high-rp-reschedule", "Skip the round that tries for one more wave");
const NO_RELAXING: Setting =
    Setting::switch("amdgpu-disable-clustered-low-occupancy-reschedule", "Skip the round that follows a loss of waves");
const METRIC_BIAS: Setting =
    Setting::number("amdgpu-schedule-metric-bias", "How much a wave counts against stalls, in percent (default 10)");
const RELAXED_OCCUPANCY: Setting =
    Setting::switch("amdgpu-schedule-relaxed-occupancy", "Aim at 4 waves in a function that is bound by memory");

pub static PASS: Pass = Pass {
    options: &[ENABLED, STRATEGY, CLUSTERING, NO_UNCLUSTERING, NO_RELAXING, METRIC_BIAS, RELAXED_OCCUPANCY],
    is_optimization: true,
    ..Pass::new("machine-scheduler", "Orders instructions to hide latency while keeping occupancy", run)
};

fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mut liveness = context.analyses.take_liveness(function);
    if context.options.switch(ENABLED.name) != Some(false) {
        let goal = goal(function, context)?;
        let (module, is_last) = (function.module.clone(), context.is_last_pass);
        let clusters_memory = context.options.switch(CLUSTERING.name) != Some(false);
        let aliases = Aliases::new(&module, function);
        let mut stages = Stages::new(Workbench::new(function, &mut liveness, aliases, goal, !is_last), context);
        stages.bench.clusters_memory = clusters_memory;
        stages.run();
        if is_last {
            return Ok(());
        }
        stages.update_liveness();
    }
    context.analyses.keep_liveness(function, liveness);
    Ok(())
}

fn goal(function: &Function, context: &Context) -> Result<Goal, Diagnostic> {
    let lacks = |span, what: &str| {
        Err(Diagnostic::at(span, format!("`machine-scheduler` does not support {what}")).for_lack_of(what))
    };
    if function.subtarget.has(Feature::SI_SCHEDULER) {
        return lacks(function.header.span, "the feature `si-scheduler`");
    }
    if let Some(request) = function.all_insts().find(|&inst| hints::is_unsupported(inst)) {
        return lacks(request.span(), "`IGLP_OPT` with a strategy other than 0 or 3");
    }
    let position = match function.ir().attributes.get(STRATEGY.name) {
        Some(name) if MISSING_STRATEGIES.contains(&name) => {
            return lacks(function.header.span, &format!("the strategy `{name}`"));
        }
        Some(name) => GOAL_NAMES.iter().position(|&known| known == name),
        None => context.options.number(STRATEGY.name).map(|position| position as usize),
    };
    Ok(GOALS[position.unwrap_or(0)])
}

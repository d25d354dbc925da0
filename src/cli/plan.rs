//! The flags that choose passes, their options and the checks between them.

use anyhow::{Result, bail};
use clap::{Arg, ArgMatches};

use super::arguments::Switch;
use crate::diagnostic::Diagnostic;
use crate::passes::driver::{Plan, Selection};
use crate::passes::pipeline::{self, Bound, Refusal, Step};
use crate::passes::{PASSES, Pass, Setting, SettingKind, Settings};

#[derive(clap::Args)]
#[command(next_help_heading = "Passes")]
pub struct PlanFlags {
    /// Run these passes in order; see --list-passes
    #[arg(long, visible_alias = "passes", value_name = "PASS,...")]
    run_pass: Vec<String>,
    /// Run llc's pipeline from this pass on; instances count from 0
    #[arg(long, value_name = "PASS[,INSTANCE]", conflicts_with = "start_after")]
    start_before: Option<String>,
    /// Run llc's pipeline from the pass after this one
    #[arg(long, value_name = "PASS[,INSTANCE]")]
    start_after: Option<String>,
    /// End the range before this pass
    #[arg(long, value_name = "PASS[,INSTANCE]", conflicts_with = "stop_after")]
    stop_before: Option<String>,
    /// End the range with this pass
    #[arg(long, value_name = "PASS[,INSTANCE]")]
    stop_after: Option<String>,
    /// The optimization level, which selects the pipeline
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = clap::value_parser!(u8).range(..=3))]
    level: u8,
    /// Whether a range includes rewrite-partial-reg-uses
    #[arg(long, optional_switch = ())]
    amdgpu_enable_rewrite_partial_reg_uses: Option<bool>,
    #[command(flatten)]
    options: PassOptions,
    #[command(flatten)]
    checks: CheckFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Checks (the input is always verified)")]
struct CheckFlags {
    /// Verify the result of every pass
    #[arg(long, visible_alias = "verify-each", switch = false)]
    verify_machineinstrs: bool,
    /// Verify the coalescer's result and its live intervals
    #[arg(long, switch = false)]
    verify_coalescing: bool,
    /// Verify the allocator's result and its live intervals
    #[arg(long, switch = false)]
    verify_regalloc: bool,
    /// Verify the scheduler's result and its live intervals
    #[arg(long, switch = false)]
    verify_misched: bool,
    /// Check that every pass keeps what the function computes
    #[arg(long, switch = false)]
    verify_equiv: bool,
    /// mirc never updates dominators or loops by hand, so these have nothing to check.
    #[arg(long, alias = "verify-loop-info", switch = false, hide = true)]
    verify_machine_dom_info: bool,
}

impl PlanFlags {
    pub fn is_empty(&self) -> bool {
        self.run_pass.is_empty() && self.bounds().iter().all(Option::is_none)
    }

    pub fn plan(&self) -> Result<Plan> {
        let checks = &self.checks;
        let audits = [
            (checks.verify_coalescing, "register-coalescer"),
            (checks.verify_regalloc, "greedy"),
            (checks.verify_misched, "machine-scheduler"),
        ];
        let named: Vec<_> =
            audits.into_iter().filter(|&(is_on, _)| is_on).filter_map(|(_, name)| Pass::named(name)).collect();
        Ok(Plan {
            steps: self.steps()?,
            options: self.options.0.clone(),
            verified: Selection { all: checks.verify_machineinstrs, named: named.clone() },
            audited: Selection { all: false, named },
            verifies_equivalence: checks.verify_equiv,
            ..Plan::default()
        })
    }

    fn bounds(&self) -> [Option<Bound<'_>>; 2] {
        [(&self.start_before, &self.start_after), (&self.stop_before, &self.stop_after)]
            .map(|(before, after)| before.as_deref().map(Bound::Before).or(after.as_deref().map(Bound::After)))
    }

    fn steps(&self) -> Result<Vec<Step>> {
        Ok(match self.bounds() {
            [None, None] => {
                self.run_pass.iter().map(|list| pipeline::parse_list(list)).collect::<Result<Vec<_>, _>>()?.concat()
            }
            _ if !self.run_pass.is_empty() => {
                bail!("-run-pass and -passes cannot be combined with -start-* or -stop-*")
            }
            [None, _] => return Err(lacks("instruction selection", "add -start-before=PASS or -start-after=PASS")),
            [_, None] => return Err(lacks("the assembly printer", "add -stop-after=PASS or -stop-before=PASS")),
            _ if self.level == 0 => return Err(lacks("the pipeline of -O0", "name the passes with -run-pass")),
            [Some(start), Some(stop)] => pipeline::range(start, stop, self.amdgpu_enable_rewrite_partial_reg_uses)?,
        })
    }
}

/// The error for a part of llc that mirc does not have.
pub fn lacks(what: &str, help: &str) -> anyhow::Error {
    Refusal::lacking(
        what.to_owned(),
        Diagnostic::unlocated(format!("the command needs {what}, which mirc lacks")).with_help(help),
    )
    .into()
}

/// A flag for each option in the pass table.
struct PassOptions(Settings);

fn all_options() -> impl Iterator<Item = &'static Setting> {
    let all = || PASSES.iter().flat_map(|pass| pass.options);
    all()
        .enumerate()
        .filter(move |&(index, setting)| !all().take(index).any(|other| other.name == setting.name))
        .map(|(_, setting)| setting)
}

impl clap::Args for PassOptions {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(all_options().map(|setting| {
            let flag = Arg::new(setting.name).long(setting.name).help(setting.help);
            let flag = match setting.kind {
                SettingKind::Switch => flag.optional_switch(()),
                SettingKind::Number => flag.value_name("N"),
                SettingKind::Choice(_) => flag.value_name("WORD"),
            };
            flag.value_parser(|value: &str| setting.read(Some(value)))
        }))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for PassOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut options = PassOptions(Settings::default());
        options.update_from_arg_matches(matches).map(|()| options)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for setting in all_options() {
            matches.get_one(setting.name).into_iter().for_each(|&value| self.0.set(setting.name, value));
        }
        Ok(())
    }
}

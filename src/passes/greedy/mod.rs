//! The greedy register allocator. It takes live ranges from a queue, and gives each a free register, evicts lighter
//! ranges for it, splits it or spills it, until all that remain have a register.
//!
//! The code keeps its virtual registers. `virtregrewriter` puts the assignment into effect.

mod choices;
mod edit;
mod evict;
mod hint_repair;
mod insert_points;
mod queue;
mod recolor;
mod select;
mod shortage;
mod spill;
mod split;
mod state;
mod vacancy;
mod waterfalls;
mod weights;

use super::allocation::STRESS;
use super::{Context, Pass, Setting};
use crate::diagnostic::Diagnostic;
use crate::mir::{Function, Properties};
use select::Allocator;
use state::State;

pub const PASS: Pass = Pass {
    parameters: &[
        Setting::switch("sgpr", "Allocate only scalar registers"),
        Setting::switch("wwm", "Allocate only whole-wave vector registers"),
        Setting::switch("vgpr", "Allocate only vector registers"),
        Setting::switch("all", "Allocate every register, which is the default"),
    ],
    options: &[STRESS],
    requires: Properties::NO_PHIS,

    clears: Properties::SSA,
    keeps_allocation: true,
    ..Pass::new("greedy", "Assign physical registers, splitting and spilling live ranges as needed", run)
};

/// In llc this pass only makes the empty assignment that an allocator fills. Here the allocator does that itself.
pub const EMPTY_ASSIGNMENT: Pass = Pass {
    aliases: &["virt-reg-map"],
    accepts_generic: true,
    ..Pass::new("virtregmap", "Change nothing; accepted for pipelines written for llc", |_, _| Ok(()))
};

fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    function.update_reserved();
    let mut state = State::new(function, context);
    if state.function.virt_regs().any(|reg| state.is_in_round(reg) && state.function.is_mentioned(reg)) {
        state.liveness.slots.respace();
        state = Allocator::new(state).run()?;
    }
    state.hand_over(context);
    Ok(())
}

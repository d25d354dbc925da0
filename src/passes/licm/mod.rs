//! Loop-invariant code motion: on SSA form by virtual register, and after allocation by register unit.

mod duplicates;
mod late;
mod nest;
mod pressure;
mod ssa;

use super::{Context, Pass, Setting};
use crate::diagnostic::Diagnostic;
use crate::mir::{Function, Properties};
use nest::Nest;

const HOIST_LOADS: Setting =
    Setting::switch("hoist-const-loads", "Hoist loads from loops that never store (default on)");
const HOIST_CHEAP: Setting = Setting::switch("hoist-cheap-insts", "Hoist cheap instructions even if pressure rises");
const AVOID_SPECULATION: Setting =
    Setting::switch("avoid-speculation", "Under high pressure, hoist only what runs on every iteration (default on)");
const EXACT: Setting = Setting::switch("exact", "Read call masks and live-ins exactly, which hoists more than llc");

pub const EARLY: Pass = Pass {
    options: &[HOIST_LOADS, HOIST_CHEAP, AVOID_SPECULATION],
    is_optimization: true,
    ..Pass::new("early-machinelicm", "Hoists loop-invariant instructions before allocation", run_early)
};

pub const LATE: Pass = Pass {
    parameters: &[EXACT],
    options: &[HOIST_LOADS],
    is_optimization: true,
    ..Pass::new("machinelicm", "Hoists loop-invariant instructions and reloads after allocation", run_late)
};

fn run_early(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    if let Some(nest) = Nest::prepare(function, context) {
        ssa::hoist(function, &nest, context);
    }
    Ok(())
}

fn run_late(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let Some(nest) = Nest::prepare(function, context) else { return Ok(()) };
    if !function.header.has(Properties::NO_VREGS) && nest.has_virtual_registers(function) {
        ssa::hoist(function, &nest, context);
    } else {
        late::hoist(function, &nest, context.parameters.is_on(EXACT.name), &mut context.journal);
    }
    Ok(())
}

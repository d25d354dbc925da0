//! The verifier as a pass, to check a function at one place in a pipeline.

use super::{Context, Pass};
use crate::diagnostic::Diagnostic;
use crate::mir::{Function, Properties};
use crate::verify;

pub const PASS: Pass = Pass {
    aliases: &["verify"],
    accepts_generic: true,
    ..Pass::new("machineverifier", "Checks that the function and its live intervals are well formed", run)
};

fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    if function.header.has(Properties::FAILS_VERIFICATION) {
        return Ok(());
    }
    let intervals = || context.analyses.kept_liveness(function).map(|kept| verify::live_intervals(function, kept));
    let mistake = verify::function(function).into_iter().next().or_else(|| intervals()?.into_iter().next());
    mistake.map_or(Ok(()), Err)
}

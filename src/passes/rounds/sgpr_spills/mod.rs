//! `si-lower-sgpr-spills`: saves the callee-saved SGPRs, and keeps every spilled SGPR in a lane of a VGPR.

mod callee_saved;
mod first_def;
mod lanes;

use super::usage::Usage;
use super::with_kept_liveness;
use crate::analysis::Liveness;
use crate::diagnostic::Diagnostic;
use crate::mir::{Function, Properties};
use crate::passes::{Context, Pass, Setting};
use crate::target::RegClass;
use lanes::Lowering;

const WHOLE_WAVE_LIMIT: Setting =
    Setting::number("amdgpu-num-vgprs-for-wwm-alloc", "Give the whole-wave round at most this many VGPRs (default 10)");

pub const PASS: Pass = Pass {
    options: &[WHOLE_WAVE_LIMIT],
    clears: Properties::SSA.union(Properties::NO_VREGS),
    ..Pass::new("si-lower-sgpr-spills", "Saves callee-saved SGPRs and spills SGPRs to lanes of VGPRs", run)
};

fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    with_kept_liveness(function, context, lower)
}

fn lower(
    function: &mut Function,
    context: &mut Context,
    mut liveness: Option<&mut Liveness>,
) -> Result<(), Diagnostic> {
    let saves = callee_saved::save_and_restore(function, liveness.as_deref_mut());
    if function.header.frame.indices().next().is_none() {
        return Ok(());
    }
    let mut holder_count = 0;
    if function.header.info.has_spilled_sgprs {
        let holders = Lowering::new(function, liveness.as_deref_mut(), &mut context.journal, saves).lower_all()?;
        holder_count = holders.len();
        holders.into_iter().for_each(|holder| first_def::add(function, context, liveness.as_deref_mut(), &holder));
    }
    if holder_count == 0 {
        function.header.info.sgpr_for_exec_copy = None;
    } else {
        let usage = Usage::of(function);
        let limit = context.options.number(WHOLE_WAVE_LIMIT.name).unwrap_or(10) as usize;
        set_whole_wave_vgprs_aside(function, &usage, holder_count.min(limit))?;
        lower_exec_copy(function, &usage);
    }
    // The next allocator updates the reserved registers. Until then, strict whole-wave code may take any VGPR.
    Ok(())
}

/// The next round may use only the highest free VGPRs, so that the last round finds the low ones unbroken.
fn set_whole_wave_vgprs_aside(function: &mut Function, usage: &Usage, wanted: usize) -> Result<(), Diagnostic> {
    let mut others = RegClass::VGPR_32.members()[..function.header.info.budget.max_vgprs as usize].to_vec();
    let free = others.iter().rev().filter(|&&reg| !function.is_reserved(reg) && !usage.is_named(reg));
    let chosen: Vec<_> = free.copied().take(wanted).collect();
    if chosen.len() < wanted {
        let (free, limit) = (chosen.len(), others.len());
        let message = format!("spilled SGPRs need the lanes of {wanted} VGPRs, but only {free} of {limit} are free");
        return Err(Diagnostic::at(function.header.span, message));
    }
    others.retain(|reg| !chosen.contains(reg));
    function.header.info.non_wwm_vgprs = others;
    Ok(())
}

/// Now that SGPRs are allocated, the one that holds exec around whole-wave code can move down to a free one.
fn lower_exec_copy(function: &mut Function, usage: &Usage) {
    let class = if function.subtarget.is_wave32() { RegClass::SREG_32_XM0_XEXEC } else { RegClass::SREG_64_XEXEC };
    let spare = class.members().iter().copied().find(|&reg| usage.is_spare(function, reg));
    if let Some((current, spare)) = function.header.info.sgpr_for_exec_copy.as_mut().zip(spare)
        && spare.hardware_index() < current.hardware_index()
    {
        *current = spare;
    }
}

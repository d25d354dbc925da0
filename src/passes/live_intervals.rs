//! The passes that only compute live intervals, or print them.

use super::{Context, Pass};
use crate::analysis::Liveness;
use crate::diagnostic::Diagnostic;
use crate::mir::Function;
use crate::print;
use std::fmt::Write;

pub const COMPUTE: Pass = Pass {
    aliases: &["require<live-intervals>"],
    needs_undef_flags: true,
    ..Pass::new("liveintervals", "Computes live intervals, which updates kill, dead and undef flags", compute)
};

pub const PRINT: Pass = Pass {
    needs_undef_flags: true,
    ..Pass::new("print<live-intervals>", "Prints live intervals to standard error", print)
};

fn compute(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let liveness = context.analyses.take_liveness(function);
    context.analyses.keep_liveness(function, liveness);
    Ok(())
}

fn print(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let liveness = context.analyses.take_liveness(function);
    write_intervals(function, &liveness, &mut context.journal.listing).expect("a string takes any text");
    context.analyses.keep_liveness(function, liveness);
    Ok(())
}

fn write_intervals(function: &Function, liveness: &Liveness, out: &mut String) -> std::fmt::Result {
    writeln!(out, "Live intervals for machine function: {}:\n********** INTERVALS **********", function.name())?;
    let mut units: Vec<_> = liveness.units.iter().collect();
    units.sort_unstable_by_key(|&(&unit, _)| unit);
    for (unit, range) in units {
        writeln!(out, "{} {range}", unit.name().to_uppercase())?;
    }
    for (reg, interval) in liveness.intervals.iter() {
        writeln!(out, "{reg:?} {interval}  weight:{}", scientific(interval.weight))?;
    }
    out.push_str("RegMasks:");
    liveness.masks.iter().try_for_each(|(slot, _)| write!(out, " {slot}"))?;
    writeln!(out, "\n********** MACHINEINSTRS **********")?;
    for block in function.blocks() {
        writeln!(out, "{}\t{}:", liveness.slots.start(block), print::label(function, block))?;
        for inst in function.insts(block) {
            let slot = liveness.slots.find(inst.id).filter(|_| !inst.is_inside_bundle());
            let slot = slot.map(|slot| slot.to_string()).unwrap_or_default();
            writeln!(out, "{slot}\t  {}", print::instruction(function, inst.id))?;
        }
    }
    writeln!(out)
}

/// As C's `%e` writes it.
fn scientific(number: f32) -> String {
    let text = format!("{number:.6e}");
    match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text.to_uppercase(),
    }
}

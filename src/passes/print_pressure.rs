//! `amdgpu-print-rp`: the register pressure before and at each instruction, on standard error.

use super::{Context, Pass, Setting};
use crate::analysis::{BlockPressure, InstPressure, LiveSet, Liveness, Pressure, Tracker};
use crate::diagnostic::Diagnostic;
use crate::mir::Function;
use crate::print;
use std::fmt::{self, Write};

const DOWNWARD: &str = "amdgpu-print-rp-downward";

pub const PASS: Pass = Pass {
    options: &[Setting::switch(DOWNWARD, "Count an instruction's inputs and results together, as the scheduler does")],
    ..Pass::new("amdgpu-print-rp", "Prints the register pressure at each instruction to standard error", run)
};

fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let liveness = context.analyses.take_liveness(function);
    let mut listing = Listing { function, liveness: &liveness, out: &mut context.journal.listing };
    listing.function(context.options.is_on(DOWNWARD)).expect("a string takes any text");
    context.analyses.keep_liveness(function, liveness);
    Ok(())
}

struct Listing<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    out: &'a mut String,
}

impl Listing<'_> {
    fn function(&mut self, is_downward: bool) -> fmt::Result {
        writeln!(self.out, "---\nname: {}\nbody:             |", self.function.name())?;
        let mut tracker = Tracker::default();
        for mut block in BlockPressure::of_each(self.function, self.liveness) {
            if is_downward {
                tracker.reset(self.function, &block.live_in);
                for row in &mut block.insts {
                    row.before = tracker.pressure();
                    row.during = tracker.step_down(self.liveness, self.function.inst(row.inst));
                }
            }
            self.block(&block)?;
        }
        writeln!(self.out, "...")
    }

    fn block(&mut self, block: &BlockPressure) -> fmt::Result {
        writeln!(self.out, "  {}:", print::label(self.function, block.block))?;
        self.live_set("Live-in: ", &block.live_in)?;
        writeln!(self.out, "    SGPR  VGPR")?;
        block.insts.iter().try_for_each(|row| self.inst(row))?;
        self.counts(block.at_end, "\n")?;
        self.live_set("Live-out:", &block.live_out)?;
        let through = block.live_through(self.liveness);
        self.live_set("Live-thr:", &through)?;
        self.counts(Pressure::of(self.function, through), "\n")
    }

    fn inst(&mut self, row: &InstPressure) -> fmt::Result {
        if self.function.inst(row.inst).is_debug() {
            write!(self.out, "{:17}", "")?;
        } else {
            self.counts(row.before, "\n")?;
            self.counts(row.during, "  ")?;
        }
        writeln!(self.out, "{}", print::dumped_instruction(self.function, row.inst))
    }

    fn counts(&mut self, pressure: Pressure, ending: &str) -> fmt::Result {
        write!(self.out, "    {:<5} {:<5}{ending}", pressure.sgprs(), pressure.fuller_vector_file())
    }

    fn live_set(&mut self, title: &str, live: &LiveSet) -> fmt::Result {
        write!(self.out, "    {title}")?;
        live.iter().try_for_each(|(reg, lanes)| write!(self.out, " {reg:?}:{:016X}", lanes.0))?;
        writeln!(self.out)
    }
}

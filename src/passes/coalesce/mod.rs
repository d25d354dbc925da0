//! The register coalescer: removes copies by giving their two registers one name, or by cheaper means.
//!
//! `order` chooses the next copy and `attempt` decides what to try on it. `conflicts` says whether two registers can
//! be one, and `merge` and `rename` make them so. `undefined` holds the rule for lanes that have no value,
//! and `repair` mends the intervals that removing their copies leaves.

mod alias;
mod attempt;
mod conflicts;
mod consistency;
mod debug_values;
mod merge;
mod names;
mod order;
mod pair;
mod recompute;
mod redundant;
mod rename;
mod repair;
mod reserved;
mod undefined;

use super::{Context, Journal, Pass, Setting, Settings, dead_defs};
use crate::analysis::Liveness;
use crate::diagnostic::Diagnostic;
use crate::mir::{BlockId, Function, IdVec, InstId, Properties, VirtReg};
use crate::target::{LaneMask, RegClass};
use debug_values::DebugReaders;
use names::Names;
use rustc_hash::{FxHashMap, FxHashSet};

pub const PASS: Pass = Pass {
    aliases: &["simple-register-coalescing"],
    options: &[
        Setting::switch("join-liveintervals", "Coalesce copies (default: true)"),
        Setting::switch("join-globalcopies", "Coalesce copies between blocks before local ones (default: true)"),
        Setting::switch("join-splitedges", "Visit blocks that only hold an edge's copies first (default: false)"),
        Setting::switch("terminal-rule", "Put off a copy that would block a more useful one (default: true)"),
        Setting::number("late-remat-update-threshold", "Copies of one value from which its shrinking is put off"),
        Setting::number("large-interval-size-threshold", "Values from which a register counts as large"),
        Setting::number("large-interval-freq-threshold", "Joins that are tried on one large register"),
    ],
    needs_undef_flags: true,
    clears: Properties::SSA,
    ..Pass::new("register-coalescer", "Removes copies by joining their registers", run)
};

/// Bounds on the work for one register, which llc has too and which therefore shape the result.
struct Limits {
    copies_before_late_shrink: usize,
    large_value_count: usize,
    attempts_when_large: u64,
}

impl Limits {
    fn from(options: &Settings) -> Limits {
        Limits {
            copies_before_late_shrink: options.number("late-remat-update-threshold").unwrap_or(100) as usize,
            large_value_count: options.number("large-interval-size-threshold").unwrap_or(100) as usize,
            attempts_when_large: options.number("large-interval-freq-threshold").unwrap_or(256),
        }
    }
}

struct Coalescer<'a> {
    function: &'a mut Function,
    liveness: Liveness,
    /// Whether an edge leads from each block or a later one back to it or an earlier one, in layout order.
    may_repeat: IdVec<BlockId, bool>,
    journal: &'a mut Journal,
    limits: Limits,
    debug_values: DebugReaders,
    /// By name, as are `to_widen` and `debug_values`.
    attempts_on_large: FxHashMap<VirtReg, u64>,
    /// Sources of recomputed copies whose intervals are longer than they need be.
    to_shrink: FxHashSet<VirtReg>,
    /// Joined registers, which may no longer need so narrow a class.
    to_widen: Vec<(VirtReg, RegClass)>,
    names: Names,
    notes: Notes,
}

/// What is known of registers' intervals, which deleting dead code can change too.
#[derive(Default)]
struct Notes {
    /// Their intervals may leave out lanes that the code seems to define. See `repair`.
    with_gaps: FxHashSet<VirtReg>,
    /// Each of their operands that reads is known to find a live lane.
    founded: FxHashSet<VirtReg>,
    /// They lost a read since they were last shrunk, and some lanes may still be live for it.
    loose: FxHashSet<VirtReg>,
    /// Their values are numbered as a join leaves them, so another plan would not change the numbers.
    joined: FxHashSet<VirtReg>,
}

fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let liveness = context.analyses.take_liveness(function);
    // After a second return, a joined register could hold the later of its two values.
    if function.header.has(Properties::EXPOSES_RETURNS_TWICE) {
        context.analyses.keep_liveness(function, liveness);
        return Ok(());
    }
    let loops = context.analyses.loops(function);
    let mut coalescer = Coalescer {
        debug_values: DebugReaders::collect(function, &liveness.slots),
        may_repeat: blocks_under_back_edges(function, &liveness),
        function,
        liveness,
        journal: &mut context.journal,
        limits: Limits::from(&context.options),
        attempts_on_large: FxHashMap::default(),
        to_shrink: FxHashSet::default(),
        to_widen: Vec::new(),
        names: Names::default(),
        notes: Notes::default(),
    };
    if context.options.switch("join-liveintervals") != Some(false) {
        coalescer.visit_copies(&loops, &context.options);
    }
    coalescer.restore_names();
    let is_current = coalescer.settle_all();
    coalescer.widen_classes();
    let liveness = coalescer.liveness;
    if is_current {
        context.analyses.keep_liveness(function, liveness);
    }
    Ok(())
}

/// Every cycle lies within these, even one that is no natural loop.
fn blocks_under_back_edges(function: &Function, liveness: &Liveness) -> IdVec<BlockId, bool> {
    let (mut found, mut furthest) = (IdVec::filled(function.block_count(), false), None);
    for block in function.blocks() {
        let sources = function.block(block).predecessors().iter().map(|&source| liveness.slots.start(source));
        furthest = furthest.max(sources.max());
        found[block] = furthest >= Some(liveness.slots.start(block));
    }
    found
}

impl Coalescer<'_> {
    fn erase(&mut self, inst: InstId) {
        self.liveness.slots.erase(self.function, inst);
    }

    fn explain(&mut self, copy: InstId, text: impl FnOnce(&Function) -> String) {
        self.journal.explain(self.function, copy, || text(self.function));
    }

    /// Shrinks a register to its reads and splits it if it came apart. Returns the instructions that are now dead.
    fn shrink(&mut self, reg: VirtReg) -> Vec<InstId> {
        self.liveness.ensure(self.function, reg);
        self.shrink_lanes(reg, LaneMask::ALL)
    }

    /// The same, where no lanes but `lanes` are known to have lost their last read.
    fn shrink_lanes(&mut self, reg: VirtReg, lanes: LaneMask) -> Vec<InstId> {
        let mut dead = Vec::new();
        self.notes.founded.remove(&reg);
        let lanes = if self.notes.loose.remove(&reg) { LaneMask::ALL } else { lanes };
        if self.liveness.intervals[reg].shrink(self.function, &self.liveness.slots, (reg, lanes), &mut dead) {
            self.split(reg);
        }
        dead
    }

    fn split(&mut self, reg: VirtReg) {
        let parts = self.liveness.split_components(self.function, reg);
        if self.notes.with_gaps.contains(&reg) {
            self.notes.with_gaps.extend(parts);
        }
    }

    fn delete_dead(&mut self, mut dead: Vec<InstId>) {
        dead_defs::eliminate(self.function, &mut self.liveness, &mut dead, &mut self.notes);
    }

    fn shrink_postponed(&mut self) {
        let mut regs: Vec<_> = self.to_shrink.drain().collect();
        regs.sort_unstable();
        for reg in regs {
            if self.liveness.intervals.has(reg) {
                let dead = self.shrink(reg);
                self.delete_dead(dead);
            }
        }
    }

    fn widen_classes(&mut self) {
        let function = &mut *self.function;
        let mut gains = FxHashMap::default();
        self.to_widen.sort_unstable();
        self.to_widen.dedup();
        for &(reg, class) in &self.to_widen {
            let has_more_registers = || {
                let widest = function.subtarget.widest_legal_class(class);
                let mut others = widest.members().iter().rev().filter(|&&member| !class.contains(member));
                widest != class && others.any(|&member| !function.is_reserved(member))
            };
            let may_gain = function.is_mentioned(reg) && *gains.entry(class).or_insert_with(has_more_registers);
            if may_gain && function.widen_class(reg) {
                self.journal.count("classes widened");
            }
        }
    }
}

impl dead_defs::Observer for Notes {
    fn will_consider(&mut self, function: &Function, _: &Liveness, inst: InstId) {
        self.loose.extend(function.inst(inst).regs().filter_map(|operand| operand.reg.virt()));
    }

    fn will_shrink(&mut self, _: &Function, _: &Liveness, reg: VirtReg) {
        self.founded.remove(&reg);
    }

    fn did_split(&mut self, _: &mut Function, _: &mut Liveness, new: VirtReg, original: VirtReg) {
        self.loose.insert(new);
        if self.with_gaps.contains(&original) {
            self.with_gaps.insert(new);
        }
    }
}

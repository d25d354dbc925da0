//! What every phase of the allocator works on.

use super::choices::Hints;
use super::insert_points::ExecRestores;
use super::queue::{Progress, Queue};
use super::spill::ShortCopies;
use super::vacancy::KnownUnits;
use crate::analysis::{Frequencies, LiveInterval, Liveness, Loops};
use crate::mir::{Function, IdVec, InstId, VirtReg};
use crate::passes::allocation::{Allocation, Orders, SpillSlots};
use crate::passes::debug_values::DebugValues;
use crate::passes::{Context, Journal, Settings};
use crate::target::PhysReg;
use std::collections::BTreeMap;
use std::rc::Rc;

/// Which registers one run of the pass allocates.
#[derive(Clone, Copy)]
struct Round {
    scalar: bool,
    whole_wave: bool,
    vector: bool,
}

impl Round {
    fn of(parameters: &Settings) -> Round {
        let [scalar, whole_wave, vector] = ["sgpr", "wwm", "vgpr"].map(|name| parameters.is_on(name));
        let all = parameters.is_on("all") || !(scalar || whole_wave || vector);
        Round { scalar: all || scalar, whole_wave, vector: all || vector }
    }
}

pub struct State<'a> {
    pub function: &'a mut Function,
    pub journal: Journal,
    pub liveness: Liveness,
    pub allocation: Allocation,
    pub spill_slots: SpillSlots,
    pub loops: Rc<Loops>,
    pub frequencies: Rc<Frequencies>,
    pub orders: Rc<Orders>,
    pub debug_values: DebugValues,
    pub restores: ExecRestores,
    pub known_units: KnownUnits,
    pub queue: Queue,
    pub progress: Progress,
    pub hints: Hints,
    pub short_copies: ShortCopies,
    /// Dead instructions that stay until the end so that they can still be copied, by the register that each now writes.
    pub templates: BTreeMap<VirtReg, InstId>,
    /// For each instruction, the last weighing that counted it.
    pub weighed: (u32, IdVec<InstId, u32>),
    round: Round,
}

/// The allocator's own records, borrowed apart from the code and its liveness.
pub struct Ledger<'a> {
    pub allocation: &'a mut Allocation,
    pub queue: &'a mut Queue,
    pub progress: &'a mut Progress,
    pub templates: &'a mut BTreeMap<VirtReg, InstId>,
    pub orders: &'a Orders,
}

impl<'a> State<'a> {
    pub fn new(function: &'a mut Function, context: &mut Context) -> State<'a> {
        let liveness = context.analyses.take_liveness(function);
        State {
            journal: std::mem::take(&mut context.journal),
            debug_values: DebugValues::take(context, function, &liveness),
            allocation: Allocation::take(context, function, &liveness),
            liveness,
            spill_slots: context.handover.take().unwrap_or_default(),
            loops: context.analyses.loops(function),
            frequencies: context.analyses.frequencies(function),
            orders: Orders::of(function, context),
            restores: ExecRestores::default(),
            known_units: KnownUnits::default(),
            queue: Queue::default(),
            progress: Progress::default(),
            hints: Hints::default(),
            short_copies: ShortCopies::default(),
            templates: BTreeMap::new(),
            weighed: Default::default(),
            round: Round::of(&context.parameters),
            function,
        }
    }

    pub fn hand_over(self, context: &mut Context) {
        context.journal = self.journal;
        context.handover.put(self.allocation);
        context.handover.put(self.spill_slots);
        context.handover.put(self.debug_values);
        context.analyses.keep_liveness(self.function, self.liveness);
    }

    pub fn parts(&mut self) -> (Ledger<'_>, &mut Function, &mut Liveness) {
        let State { allocation, queue, progress, templates, orders, function, liveness, .. } = self;
        (Ledger { allocation, queue, progress, templates, orders }, function, liveness)
    }

    pub fn is_in_round(&self, reg: VirtReg) -> bool {
        let info = self.function.virt_reg(reg);
        match info.class {
            Some(class) if class.is_sgpr() => self.round.scalar,
            Some(_) => self.round.vector || self.round.whole_wave && info.is_whole_wave,
            None => false,
        }
    }

    #[inline]
    pub fn interval(&self, reg: VirtReg) -> &LiveInterval {
        &self.liveness.intervals[reg]
    }

    pub fn is_spillable(&self, reg: VirtReg) -> bool {
        self.interval(reg).weight != f32::INFINITY
    }

    /// Whether it begins and ends within one block.
    pub fn is_local(&self, reg: VirtReg) -> bool {
        self.liveness.sole_block(&self.interval(reg).main).is_some()
    }

    #[inline]
    pub fn physical(&self, reg: VirtReg) -> Option<PhysReg> {
        self.allocation.assignment.physical(reg)
    }

    pub fn original(&self, reg: VirtReg) -> VirtReg {
        self.allocation.assignment.original(reg)
    }

    /// How many registers it has to choose from.
    pub fn choice_count(&self, reg: VirtReg) -> usize {
        self.orders.order(self.function.class(reg)).len()
    }

    /// Whether it would have more to choose from if its instructions did not restrict it.
    pub fn is_restricted(&self, reg: VirtReg) -> bool {
        self.orders.is_proper_subclass(self.function, self.function.class(reg))
    }

    pub fn assign(&mut self, reg: VirtReg, physical: PhysReg) {
        self.allocation.assign(reg, &self.liveness.intervals[reg], physical);
    }

    pub fn unassign(&mut self, reg: VirtReg) -> Option<PhysReg> {
        self.allocation.unassign(reg, &self.liveness.intervals[reg])
    }

    #[inline]
    pub fn is_free(&mut self, reg: VirtReg, physical: PhysReg) -> bool {
        self.allocation.matrix.is_free(self.function, &mut self.liveness, reg, physical)
    }

    /// Whether something that cannot be moved keeps `reg` out of `physical`.
    #[inline]
    pub fn is_barred(&mut self, reg: VirtReg, physical: PhysReg) -> bool {
        let matrix = &mut self.allocation.matrix;
        matrix.is_clobbered(self.function, &self.liveness, reg, physical)
            || matrix.meets_named_unit(self.function, &mut self.liveness, reg, physical)
    }

    /// Whether using it would make the function save one more register.
    pub fn is_unused_callee_saved(&self, physical: PhysReg) -> bool {
        self.orders.is_callee_saved(physical) && !self.allocation.matrix.is_used(physical)
    }

    /// The register as the user wrote it, or as a piece of one.
    pub fn describe(&self, reg: VirtReg) -> String {
        match self.allocation.assignment.split_from(reg) {
            Some(original) => format!("{reg:?} (part of {})", self.function.spelling(original)),
            None => self.function.spelling(reg),
        }
    }

    /// Explains a decision about a register, at the place where it first becomes live.
    #[inline]
    pub fn explain(&mut self, reg: VirtReg, text: impl FnOnce(&State) -> String) {
        if !self.journal.is_explaining() {
            return;
        }
        let first = self.interval(reg).main.start().and_then(|start| self.liveness.slots.inst_at(start));
        if let Some(inst) = first.or_else(|| Some(self.function.mentions(reg).next()?.inst)) {
            let text = format!("{} {}", self.describe(reg), text(self));
            self.journal.explain(self.function, inst, || text);
        }
    }
}

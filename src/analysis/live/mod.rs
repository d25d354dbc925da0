//! Live intervals: where each virtual register, lane and register unit holds a value that is still needed.
//!
//! A pass that changes code while it holds a [`Liveness`] keeps it up to date itself.

mod components;
mod compute;
mod extend;
mod interval;
mod range;
mod reorder;
mod shrink;
mod slot;
mod slots;

pub use components::{Components, Partition};
pub use compute::{access_slot, phi_read_slot, undefining_slots};
pub use extend::{Extender, Flow};
pub use interval::{LiveInterval, SubRange};
pub use range::{LiveQuery, LiveRange, Segment, ValueId};
pub use slot::Slot;
pub use slots::Slots;

use super::Dominators;
use super::divergence::Divergence;
use crate::mir::{BlockId, Function, IdVec, Inst, InstId, Operand, VirtReg};
use crate::target::{PhysReg, RegUnit};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::OnceCell;
use std::rc::Rc;

/// The interval of each virtual register that has one. Indexing a register that has none gives an empty one.
#[derive(Default)]
pub struct Intervals {
    of_reg: IdVec<VirtReg, Option<Box<LiveInterval>>>,
    empty: LiveInterval,
}

impl Intervals {
    #[inline]
    pub fn get(&self, reg: VirtReg) -> Option<&LiveInterval> {
        self.of_reg.get(reg)?.as_deref()
    }

    pub fn has(&self, reg: VirtReg) -> bool {
        self.get(reg).is_some()
    }

    /// Takes an interval out, to edit it beside others or to be rid of it.
    pub fn take(&mut self, reg: VirtReg) -> LiveInterval {
        self.of_reg.grown_to(reg).take().map_or_else(LiveInterval::default, |interval| *interval)
    }

    pub fn put(&mut self, reg: VirtReg, interval: LiveInterval) {
        *self.of_reg.grown_to(reg) = Some(Box::new(interval));
    }

    pub fn remove(&mut self, reg: VirtReg) {
        *self.of_reg.grown_to(reg) = None;
    }

    pub fn iter(&self) -> impl Iterator<Item = (VirtReg, &LiveInterval)> {
        self.of_reg.ids().filter_map(|reg| Some((reg, self.get(reg)?)))
    }
}

impl std::ops::Index<VirtReg> for Intervals {
    type Output = LiveInterval;
    #[inline]
    fn index(&self, reg: VirtReg) -> &LiveInterval {
        self.get(reg).unwrap_or(&self.empty)
    }
}

impl std::ops::IndexMut<VirtReg> for Intervals {
    #[inline]
    fn index_mut(&mut self, reg: VirtReg) -> &mut LiveInterval {
        self.of_reg.grown_to(reg).get_or_insert_default()
    }
}

/// The fields are public so that they can be borrowed apart.
pub struct Liveness {
    pub slots: Slots,
    pub intervals: Intervals,
    /// Those that were asked for. See [`Liveness::ensure_unit`].
    pub units: FxHashMap<RegUnit, LiveRange>,
    /// Each register mask operand with the slot at which it clobbers, in order.
    pub masks: Vec<(Slot, Operand)>,
    pub dominators: Rc<Dominators>,
    pub(super) divergence: OnceCell<Divergence>,
    extender: Extender,
}

impl Liveness {
    /// As in llc, this changes the function: kill flags go, dead and undef flags are added, and a register with an
    /// unread value is split into its components.
    pub fn compute(function: &mut Function, dominators: Rc<Dominators>) -> Liveness {
        let slots = Slots::compute(function);
        let mut masks = Vec::new();
        for inst in function.all_insts().filter(|inst| !inst.is_inside_bundle() && !inst.is_debug_or_probe()) {
            let operands = inst.operands().iter().filter(|&&operand| function.preserved_by(operand).is_some());
            masks.extend(operands.map(|&operand| (slots.of(inst.id).reg(), operand)));
        }
        let intervals = Intervals { of_reg: IdVec::filled(function.virt_reg_count(), None), ..Intervals::default() };
        let (units, divergence, extender) = Default::default();
        let mut liveness = Liveness { slots, intervals, units, masks, dominators, divergence, extender };
        for reg in function.virt_regs() {
            if function.is_mentioned(reg) && liveness.recompute(function, reg) {
                liveness.split_components(function, reg);
            }
        }
        liveness.compute_arriving_units(function);
        liveness
    }

    pub fn flow<'a>(&'a self, function: &'a Function) -> Flow<'a> {
        Flow { function, slots: &self.slots, dominators: &self.dominators }
    }

    /// An extender that is ready for a new range, with what it needs, and the intervals to use it on.
    pub fn extending<'a>(&'a mut self, function: &'a Function) -> (&'a mut Extender, Flow<'a>, &'a mut Intervals) {
        self.extender.reset();
        (&mut self.extender, Flow { function, slots: &self.slots, dominators: &self.dominators }, &mut self.intervals)
    }

    /// Extends a range that was taken out to each of `ends`. See [`Extender::extend`].
    pub fn extend(&mut self, function: &Function, range: &mut LiveRange, ends: &[Slot], undefs: &[Slot]) {
        let (extender, flow, _) = self.extending(function);
        ends.iter().for_each(|&end| extender.extend(flow, range, end, undefs));
    }

    /// Replaces a register's interval with what its operands say. Returns whether it may have several components.
    pub fn recompute(&mut self, function: &mut Function, reg: VirtReg) -> bool {
        let (extender, flow, _) = self.extending(function);
        let (mut interval, has_kills) = extender.compute_interval(flow, reg);
        if has_kills {
            function.clear_kills(reg);
        }
        let has_unread_values = compute::mark_dead_values(function, &self.slots, reg, &mut interval.main, |_| {});
        self.intervals.put(reg, interval);
        has_unread_values
    }

    /// A register's interval, which is computed if it has none.
    #[inline]
    pub fn ensure(&mut self, function: &mut Function, reg: VirtReg) -> &LiveInterval {
        if !self.intervals.has(reg) {
            self.recompute(function, reg);
        }
        &self.intervals[reg]
    }

    /// A unit's range, which is computed on first use. That clears the kill flags of the registers that hold it.
    pub fn ensure_unit(&mut self, function: &mut Function, unit: RegUnit) -> &mut LiveRange {
        if !self.units.contains_key(&unit) {
            self.compute_unit(function, unit, &[]);
        }
        self.units.entry(unit).or_default()
    }

    fn unit_range(&mut self, function: &Function, unit: RegUnit, arrivals: &[Slot]) -> LiveRange {
        let mut holders: SmallVec<[PhysReg; 4]> = function.mentioned_holders(unit).collect();
        holders.sort_unstable_by_key(|&holder| (holder.units().len(), holder));
        let (extender, flow, _) = self.extending(function);
        extender.compute_unit(flow, unit, &holders, arrivals)
    }

    fn compute_unit(&mut self, function: &mut Function, unit: RegUnit, arrivals: &[Slot]) {
        let range = self.unit_range(function, unit, arrivals);
        self.units.insert(unit, range);
        if !function.reserved.contains(unit) {
            function.clear_unit_kills(unit);
        }
    }

    /// The units that the caller or the unwinder sets get a value at the start of the block.
    fn compute_arriving_units(&mut self, function: &mut Function) {
        let mut arrivals = Vec::new();
        for block in
            function.blocks().filter(|&block| Some(block) == function.entry() || function.block(block).is_landing_pad)
        {
            let units = function.block(block).live_ins.iter().flat_map(|live_in| live_in.reg.units());
            arrivals.extend(units.map(|&unit| (unit, self.slots.start(block))));
        }
        arrivals.sort_unstable();
        self.units.reserve(arrivals.len());
        for of_unit in arrivals.chunk_by(|first, second| first.0 == second.0) {
            let starts: SmallVec<[Slot; 2]> = of_unit.iter().map(|&(_, start)| start).collect();
            self.compute_unit(function, of_unit[0].0, &starts);
        }
    }

    /// Forgets what is known of a register's units, after its operands changed.
    pub fn forget_units(&mut self, reg: PhysReg) {
        reg.units().iter().for_each(|unit| drop(self.units.remove(unit)));
    }

    /// Records a def that nothing reads, in those of the register's units that were computed.
    pub fn add_physical_def(&mut self, reg: PhysReg, def: Slot) {
        for unit in reg.units() {
            self.units.get_mut(unit).map(|range| range.add_dead_def(def));
        }
    }

    pub fn remove_physical_def(&mut self, reg: PhysReg, def: Slot) {
        for unit in reg.units() {
            if let Some((value, range)) = self.units.get_mut(unit).and_then(|range| Some((range.value_at(def)?, range)))
            {
                range.remove_value(value);
            }
        }
    }

    /// The register masks that `range` is live across.
    pub fn masks_across<'a>(&'a self, range: &'a LiveRange) -> impl Iterator<Item = Operand> + 'a {
        let segments = if self.masks.is_empty() { &[][..] } else { &range.segments };
        segments.iter().flat_map(|segment| {
            let first = self.masks.partition_point(|&(slot, _)| slot < segment.start);
            self.masks[first..].iter().take_while(|&&(slot, _)| slot < segment.end).map(|&(_, mask)| mask)
        })
    }

    /// The block of a range that is neither live into nor out of it.
    pub fn sole_block(&self, range: &LiveRange) -> Option<BlockId> {
        let (start, end) = range.start().zip(range.end()).filter(|(start, end)| !start.is_base() && !end.is_base())?;
        Some(self.slots.block_at(start)).filter(|&block| block == self.slots.block_at(end))
    }

    /// Whether `value` flows into one that meets at a block's start.
    pub fn feeds_phi(&self, function: &Function, range: &LiveRange, value: ValueId) -> bool {
        range.values().filter(|(_, def)| def.is_base()).any(|(_, def)| {
            let predecessors = function.block(self.slots.block_at(def)).predecessors();
            predecessors.iter().any(|&predecessor| range.value_before(self.slots.end(predecessor)) == Some(value))
        })
    }

    /// Whether `inst` would give each thread the same result at `slot`.
    pub fn can_repeat(&self, inst: Inst, slot: Slot) -> bool {
        self.are_inputs_available(inst.function, inst.id, slot)
            && self.threads_allow_clone(inst, inst.block(), self.slots.block_at(slot))
    }

    /// Whether everything that `inst` reads has the same value, with the needed lanes live, at `slot`.
    pub fn are_inputs_available(&self, function: &Function, inst: InstId, slot: Slot) -> bool {
        let (inst, origin, slot) = (function.inst(inst), self.slots.of(inst).early(), slot.max(slot.early()));
        inst.regs().filter(|operand| operand.reads()).all(|operand| {
            let Some(reg) = operand.reg.virt() else {
                return operand
                    .reg
                    .phys()
                    .is_none_or(|reg| inst.is_ignorable_use(operand) || function.is_constant(reg));
            };
            let interval = &self.intervals[reg];
            interval.main.value_at(origin).is_none_or(|value| {
                !origin.is_same_inst(slot)
                    && interval.main.value_at(slot) == Some(value)
                    && interval.subranges_in(operand.sub.lanes()).all(|subrange| subrange.range.is_live_at(slot))
            })
        })
    }
}

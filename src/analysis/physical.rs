//! Which physical registers are live at one point of a block, by register unit.

use crate::mir::{BlockId, Function, Inst, LiveIn, Operand, RegOperand};
use crate::target::{LaneMask, PhysReg, RegBits, RegMask, RegUnit, UnitSet};
use std::borrow::Cow;
use std::sync::OnceLock;

/// How to read a register mask as a set of units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MaskReading {
    /// A unit survives if any preserved register holds it. This is what the hardware does.
    Exact,
    /// A unit survives only if every register that holds it is preserved.
    Pessimistic,
}

impl MaskReading {
    fn clobbered(self, preserved: RegBits) -> UnitSet {
        let is_clobbered = |unit: &RegUnit| match self {
            MaskReading::Exact => {
                !preserved.contains(unit.root()) && !unit.holders().iter().any(|&reg| preserved.contains(reg))
            }
            MaskReading::Pessimistic => !unit.holders().iter().all(|&reg| preserved.contains(reg)),
        };
        let mut units = UnitSet::EMPTY;
        RegUnit::all().filter(is_clobbered).for_each(|unit| units.insert(unit));
        units
    }
}

/// The units that a register mask does not preserve; `None` for any other operand. A named mask is worked out once.
#[inline]
pub fn clobbered_units(function: &Function, operand: Operand, reading: MaskReading) -> Option<Cow<'static, UnitSet>> {
    static NAMED: OnceLock<Vec<[OnceLock<UnitSet>; 2]>> = OnceLock::new();
    let preserved = function.preserved_by(operand)?;
    let Operand::Mask(mask) = operand else { return Some(Cow::Owned(reading.clobbered(preserved))) };
    let named = NAMED.get_or_init(|| RegMask::all().map(|_| Default::default()).collect());
    Some(Cow::Borrowed(named[mask.index()][reading as usize].get_or_init(|| reading.clobbered(preserved))))
}

/// The units of a live-in that its lane mask names.
pub fn live_in_units(live: LiveIn) -> impl Iterator<Item = RegUnit> {
    let is_named = move |lanes: LaneMask| lanes.is_empty() || lanes.overlaps(live.lanes);
    live.reg.units_with_lanes().filter(move |&(_, lanes)| is_named(lanes)).map(|(unit, _)| unit)
}

/// A set of live units. Reserved registers get no special treatment.
#[derive(Clone, Debug, Default)]
pub struct LiveUnits(pub UnitSet);

impl LiveUnits {
    /// The block's live-ins and the pristine registers.
    pub fn at_start(function: &Function, block: BlockId) -> LiveUnits {
        let mut live = LiveUnits::default();
        function.pristine_registers().for_each(|reg| live.0.insert_reg(reg));
        live.add_live_ins(function, block);
        live
    }

    /// The same with each live-in whole, whatever its mask, as the verifier takes it.
    pub fn listed_at_start(function: &Function, block: BlockId) -> LiveUnits {
        let mut live = LiveUnits::at_start(function, block);
        function.block(block).live_ins.iter().for_each(|live_in| live.0.insert_reg(live_in.reg));
        live
    }

    /// The successors' live-ins, the pristine registers and, at a return, the restored ones.
    pub fn at_end(function: &Function, block: BlockId) -> LiveUnits {
        let mut live = LiveUnits::default();
        function.pristine_registers().for_each(|reg| live.0.insert_reg(reg));
        function.block(block).successors().iter().for_each(|&successor| live.add_live_ins(function, successor));
        if function.bundles(block).next_back().is_some_and(Inst::is_return) {
            let restored = function.saved_register_slots().filter(|slot| !slot.skips_restore);
            restored.filter_map(|slot| slot.callee_saved).for_each(|reg| live.0.insert_reg(reg));
        }
        live
    }

    pub fn add_live_ins(&mut self, function: &Function, block: BlockId) {
        function
            .block(block)
            .live_ins
            .iter()
            .flat_map(|&live| live_in_units(live))
            .for_each(|unit| self.0.insert(unit));
    }

    /// Whether no part of `reg` is live.
    pub fn is_free(&self, reg: PhysReg) -> bool {
        !self.0.touches(reg)
    }

    /// Moves from after `inst` to before it. Of a bundle, only the instruction given is looked at.
    pub fn step_backward(&mut self, inst: Inst) {
        if inst.is_debug() {
            return;
        }
        physical(inst, RegOperand::is_def).for_each(|reg| self.0.remove_reg(reg));
        masks(inst).for_each(|clobbered| self.0.subtract(&clobbered));
        physical(inst, RegOperand::reads).for_each(|reg| self.0.insert_reg(reg));
    }

    /// Moves from before `inst` to after it. This trusts kill and dead flags, so it may find too much live.
    pub fn step_forward(&mut self, inst: Inst) {
        if inst.is_debug() {
            return;
        }
        physical(inst, |operand| operand.is_kill() || operand.is_dead()).for_each(|reg| self.0.remove_reg(reg));
        masks(inst).for_each(|clobbered| self.0.subtract(&clobbered));
        physical(inst, |operand| operand.is_def() && !operand.is_dead()).for_each(|reg| self.0.insert_reg(reg));
    }

    /// Adds whatever `inst` reads, writes or clobbers, to find what a stretch of code leaves alone.
    pub fn add_touched(&mut self, inst: Inst) {
        physical(inst, |operand| operand.is_def() || operand.reads()).for_each(|reg| self.0.insert_reg(reg));
        masks(inst).for_each(|clobbered| self.0.union_with(&clobbered));
    }
}

fn physical(inst: Inst, chosen: impl Fn(RegOperand) -> bool) -> impl Iterator<Item = PhysReg> {
    inst.regs().filter(move |&operand| chosen(operand)).filter_map(|operand| operand.reg.phys())
}

fn masks(inst: Inst) -> impl Iterator<Item = Cow<'static, UnitSet>> {
    inst.operands().iter().filter_map(move |&operand| clobbered_units(inst.function, operand, MaskReading::Exact))
}

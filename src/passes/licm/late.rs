//! Hoisting after allocation. An instruction leaves an outermost loop if it alone writes its register there, and
//! nothing there writes what it reads.

use super::nest::{Nest, move_to_preheader, shared_with_terminators};
use crate::analysis::{HeldValues, LoopId, MaskReading, clobbered_units, live_in_units};
use crate::mir::{BlockId, FrameIndex, Function, Inst, InstId, Operand, Properties, RegFlags, RegOperand};
use crate::passes::Journal;
use crate::target::{Opcode, PhysReg, UnitSet};
use rustc_hash::FxHashSet;

/// An instruction with one live result, which nothing before it in the loop has ruled out.
struct Candidate {
    inst: InstId,
    result: PhysReg,
    /// The spill slot, if it is a reload.
    slot: Option<FrameIndex>,
}

/// What one loop does to registers and spill slots.
#[derive(Default)]
struct Effects {
    is_exact: bool,
    /// Live into the header. Only the exact form keeps these apart from `written`.
    arriving: UnitSet,
    written: UnitSet,
    /// Written more than once, or by a call.
    clobbered: UnitSet,
    masks: Vec<Operand>,
    stored_slots: FxHashSet<FrameIndex>,
    candidates: Vec<Candidate>,
    stays: Vec<(InstId, Obstacle)>,
}

pub(super) fn hoist(function: &mut Function, nest: &Nest, is_exact: bool, journal: &mut Journal) {
    for (id, preheader) in nest.outermost(function, journal) {
        let stays = loop {
            let mut effects = Effects { is_exact, ..Effects::default() };
            effects.scan(function, nest, id);
            let results = effects.move_candidates(function, nest.loops[id].header, preheader, journal);
            keep_live(function, &nest.loops[id].blocks, &results);
            // To the exact form each result is now an invariant live-in, so its readers may follow it.
            if !is_exact || results.is_empty() {
                break effects.stays;
            }
        };
        stays.into_iter().for_each(|(inst, obstacle)| journal.explain(function, inst, || obstacle.describe()));
    }
}

/// Why an instruction stays in its loop.
#[derive(Clone, Copy)]
enum Obstacle {
    ResultTaken(PhysReg),
    InputChanges(PhysReg),
    SlotChanges,
    Terminator(PhysReg),
    InputAbsent,
    Other(&'static str),
}

impl Obstacle {
    fn describe(self) -> String {
        let reason = match self {
            Obstacle::ResultTaken(reg) => format!("${} holds other values in the loop too", reg.name()),
            Obstacle::InputChanges(reg) => format!("${} may change in the loop", reg.name()),
            Obstacle::InputAbsent => "an input is listed as live, but holds no value in the preheader".into(),
            Obstacle::SlotChanges => "the loop stores to its slot".into(),
            Obstacle::Terminator(reg) => format!("the preheader's terminators use or write ${}", reg.name()),
            Obstacle::Other(reason) => reason.into(),
        };
        format!("not hoisted: {reason}")
    }
}

fn physical(operands: impl Iterator<Item = RegOperand>) -> impl Iterator<Item = PhysReg> {
    operands.filter_map(|operand| operand.reg.phys())
}

impl Effects {
    fn scan(&mut self, function: &Function, nest: &Nest, id: LoopId) {
        for &block in &nest.loops[id].blocks {
            self.note_live_ins(function, block, block == nest.loops[id].header);
            for inst in function.bundles(block).filter(|inst| !inst.is_debug()) {
                let changed_input = self.changed_input(inst);
                let taken = self.note_writes(inst);
                let mut results = physical(inst.defs().filter(|def| !def.is_dead()));
                let Some(result) = results.next().filter(|_| results.next().is_none()) else { continue };
                let slot =
                    inst.slot_load().map(|load| load.slot).filter(|&slot| function.header.frame.is_spill_slot(slot));
                let fixed = || match inst.operands().iter().any(|operand| operand.as_frame().is_some()) {
                    true => Some("it names a stack object"),
                    false => nest.obstacle(inst, id, || nest.always_runs(function, id, block)),
                };
                let obstacle = taken.map(Obstacle::ResultTaken).or(changed_input.map(Obstacle::InputChanges));
                match obstacle.or_else(|| slot.is_none().then(fixed)?.map(Obstacle::Other)) {
                    Some(obstacle) => self.stays.push((inst.id, obstacle)),
                    None => self.candidates.push(Candidate { inst: inst.id, result, slot }),
                }
            }
        }
    }

    /// llc counts all of every live-in as written.
    fn note_live_ins(&mut self, function: &Function, block: BlockId, is_header: bool) {
        for &live in &function.block(block).live_ins {
            if !self.is_exact {
                self.written.insert_reg(live.reg);
            } else if is_header {
                live_in_units(live).for_each(|unit| self.arriving.insert(unit));
            }
        }
    }

    fn changed_input(&self, inst: Inst) -> Option<PhysReg> {
        let changes = |reg| self.written.touches(reg) || self.clobbered.touches(reg);
        // A value that is listed only further into the loop does not exist in the preheader.
        let is_absent = |reg| self.is_exact && !self.arriving.touches(reg) && !inst.function.is_reserved(reg);
        let is_unusable = |operand: &RegOperand| {
            operand.reg.phys().is_some_and(|reg| changes(reg) || operand.reads() && is_absent(reg))
        };
        inst.uses().find(is_unusable)?.reg.phys()
    }

    /// Returns a register that the instruction writes and that holds some other value in the loop.
    fn note_writes(&mut self, head: Inst) -> Option<PhysReg> {
        let mut taken = None;
        for inst in head.bundle() {
            for &operand in inst.operands() {
                match operand {
                    Operand::Frame(slot) if inst.may_store() => self.stored_slots.extend([slot]),
                    Operand::Mask(_) | Operand::CustomMask(_) => self.note_call(inst.function, operand),
                    _ => {}
                }
            }
            // A bundle's header repeats the defs of its members.
            let is_repeated = |reg| inst.id != head.id && head.opcode() == Opcode::BUNDLE && head.modifies(reg);
            for reg in physical(inst.defs()).filter(|&reg| !is_repeated(reg)) {
                for &unit in reg.units() {
                    if self.written.contains(unit) || self.arriving.contains(unit) {
                        self.clobbered.insert(unit);
                    }
                    self.written.insert(unit);
                }
                taken = taken.or(self.clobbered.touches(reg).then_some(reg));
            }
        }
        taken
    }

    fn note_call(&mut self, function: &Function, mask: Operand) {
        if self.masks.contains(&mask) {
            return;
        }
        self.masks.push(mask);
        let reading = if self.is_exact { MaskReading::Exact } else { MaskReading::Pessimistic };
        let Some(mut clobbered) = clobbered_units(function, mask, reading) else { return };
        if self.is_exact {
            // No mask lists exec, but every callee returns with the threads that it was called with.
            clobbered.to_mut().remove_reg(PhysReg::EXEC);
        }
        self.clobbered.union_with(&clobbered);
    }

    /// Hoists the candidates that nothing rules out, and returns their results.
    fn move_candidates(
        &mut self,
        function: &mut Function,
        header: BlockId,
        preheader: BlockId,
        journal: &mut Journal,
    ) -> Vec<PhysReg> {
        let (mut results, mut held) = (Vec::new(), HeldValues::default());
        for candidate in std::mem::take(&mut self.candidates) {
            let inst = function.inst(candidate.inst);
            let obstacle =
                self.obstacle(inst, &candidate).or_else(|| self.preheader_obstacle(inst, preheader, &mut held));
            if let Some(obstacle) = obstacle.or_else(|| unlisted_value_obstacle(function, header, candidate.result)) {
                self.stays.push((candidate.inst, obstacle));
                continue;
            }
            move_to_preheader(function, candidate.inst, preheader, journal);
            function.set_flags_where(candidate.inst, RegFlags::KILL, false, |read| self.is_exact && read.is_kill());
            results.push(candidate.result);
        }
        results
    }

    /// What the whole of the loop has against a candidate.
    fn obstacle(&self, inst: Inst, candidate: &Candidate) -> Option<Obstacle> {
        if candidate.slot.is_some_and(|slot| self.stored_slots.contains(&slot)) {
            Some(Obstacle::SlotChanges)
        } else if self.clobbered.touches(candidate.result) {
            Some(Obstacle::ResultTaken(candidate.result))
        } else {
            self.changed_input(inst).map(Obstacle::InputChanges)
        }
    }

    fn preheader_obstacle(&self, inst: Inst, preheader: BlockId, held: &mut HeldValues) -> Option<Obstacle> {
        if let Some(reg) = shared_with_terminators(inst, preheader) {
            return reg.phys().map(Obstacle::Terminator);
        }
        let function = inst.function;
        let last = function.insts(preheader).rfind(|inst| !inst.is_terminator() && !inst.is_debug());
        let inputs = physical(inst.uses().filter(|read| read.reads()));
        (self.is_exact && held.lacks_after(function, preheader, last, inputs)).then_some(Obstacle::InputAbsent)
    }
}

/// Live-in lists leave out reserved registers such as M0, so only a search tells whether the loop needs one's old value.
fn unlisted_value_obstacle(function: &Function, header: BlockId, reg: PhysReg) -> Option<Obstacle> {
    if function.header.has(Properties::TRACKS_LIVENESS) && !function.is_reserved(reg) {
        return None;
    }
    let (mut seen, mut pending) = (FxHashSet::from_iter([header]), vec![header]);
    while let Some(block) = pending.pop() {
        let reads = |inst: Inst| !inst.is_debug() && inst.uses().any(|read| read.reads() && read.reg.overlaps(reg));
        let overwrites = |inst: Inst| physical(inst.defs()).any(|written| written.contains(reg));
        match function.insts(block).find(|&inst| reads(inst) || overwrites(inst)) {
            Some(inst) if reads(inst) => return Some(Obstacle::ResultTaken(reg)),
            Some(_) => {}
            None => pending.extend(function.block(block).successors().iter().filter(|&&next| seen.insert(next))),
        }
    }
    None
}

/// The hoisted results are now live all through the loop.
fn keep_live(function: &mut Function, blocks: &[BlockId], results: &[PhysReg]) {
    if results.is_empty() {
        return;
    }
    let mut units = UnitSet::EMPTY;
    results.iter().for_each(|&reg| units.insert_reg(reg));
    let kills_result =
        |operand: RegOperand| operand.is_kill() && operand.reg.phys().is_some_and(|reg| units.touches(reg));
    for &block in blocks {
        for &reg in results {
            if !function.block(block).has_live_in(reg) {
                function.block_mut(block).add_live_in(reg);
            }
        }
        let killing: Vec<_> =
            function.insts(block).filter(|inst| inst.regs().any(kills_result)).map(|inst| inst.id).collect();
        killing.into_iter().for_each(|inst| function.set_flags_where(inst, RegFlags::KILL, false, kills_result));
    }
}

//! Hoisting before allocation: what is invariant, and whether it is worth a register all through the loop.

use super::duplicates::{self, Duplicates};
use super::nest::{Nest, move_to_preheader, shared_with_terminators};
use super::pressure::{self, Pressure};
use super::{AVOID_SPECULATION, HOIST_CHEAP};
use crate::analysis::LoopId;
use crate::mir::{BlockId, Function, Inst, InstId, Reg, RegOperand};
use crate::passes::{Context, Journal};
use crate::target::{Opcode, PhysReg};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

/// Each arm of a switch this wide runs too seldom to hoist from.
const WIDE_SWITCH: usize = 25;

/// Why an instruction stays in a loop, if it does.
type Verdict = Result<(), &'static str>;

pub(super) fn hoist(function: &mut Function, nest: &Nest, context: &mut Context) {
    let loops = nest.outermost(function, &mut context.journal);
    let mut judge = Judge {
        nest,
        pressure: Pressure::new(function),
        duplicates: Duplicates::default(),
        is_constant: FxHashMap::default(),
        feeds_no_phi: FxHashSet::default(),
        block_always_runs: None,
        hoists_cheap: context.options.is_on(HOIST_CHEAP.name),
        avoids_speculation: context.options.switch(AVOID_SPECULATION.name).unwrap_or(true),
    };
    for (id, preheader) in loops {
        judge.pressure.enter_loop(function, preheader);
        judge.duplicates = Duplicates::default();
        Hoister { function, judge: &mut judge, journal: &mut context.journal, has_hoisted: false }.run(id, preheader);
    }
}

struct Hoister<'a, 'b> {
    function: &'a mut Function,
    judge: &'a mut Judge<'b>,
    journal: &'a mut Journal,
    has_hoisted: bool,
}

impl Hoister<'_, '_> {
    /// Visits the loop's blocks in preorder of the dominator tree, so that defs are hoisted before their readers.
    fn run(mut self, id: LoopId, preheader: BlockId) {
        let Nest { loops, dominators, .. } = self.judge.nest;
        // Each open block with the children that are left, and whether its scope closes after them.
        let mut path: Vec<(&[BlockId], bool)> = Vec::new();
        let mut next = Some(loops[id].header);
        loop {
            if let Some(block) = next {
                self.visit(block, id, preheader);
                let is_wide = self.function.block(block).successors().len() >= WIDE_SWITCH;
                path.push((if is_wide { &[] } else { dominators.children(block) }, true));
            }
            let Some((children, closes)) = path.last_mut() else { return };
            next = children.split_off_first().copied();
            match next {
                // As in llc, a scope that dominates an exit stays open, and so do those around it.
                Some(child) if !loops.contains(id, child) => (next, *closes) = (None, false),
                Some(_) => {}
                None if *closes => {
                    self.judge.pressure.close_scope();
                    path.pop();
                }
                None => {
                    path.pop();
                    path.last_mut().into_iter().for_each(|parent| parent.1 = false);
                }
            }
        }
    }

    fn visit(&mut self, block: BlockId, outermost: LoopId, preheader: BlockId) {
        let nest = self.judge.nest;
        let inner = nest.loops.around(block).take_while(|&id| id != outermost);
        let mut targets: SmallVec<[_; 4]> =
            inner.filter_map(|id| Some((id, nest.preheader(self.function, id)?))).collect();
        targets.push((outermost, preheader));
        self.judge.pressure.open_scope();
        self.judge.block_always_runs = None;
        let insts: Vec<_> = self.function.bundles(block).map(|inst| inst.id).collect();
        for inst in insts {
            let mut verdict = Ok(());
            let target = targets.iter().rev().find(|&&(id, preheader)| {
                verdict = self.judge.decide(self.function.inst(inst), id, preheader);
                verdict.is_ok()
            });
            if let Some(&(_, preheader)) = target {
                self.move_out(inst, preheader);
            } else if let Err(reason) = verdict
                && self.function.inst(inst).reg(0).is_some_and(RegOperand::is_def)
            {
                self.journal.explain(self.function, inst, || format!("not hoisted: {reason}"));
            }
            if self.function.inst(inst).is_placed() {
                self.judge.pressure.pass(self.function.inst(inst));
            }
        }
    }

    fn move_out(&mut self, inst: InstId, preheader: BlockId) {
        let (function, judge) = (&mut *self.function, &mut *self.judge);
        // llc looks at what was there before only in the first preheader that it hoists to.
        if !std::mem::replace(&mut self.has_hoisted, true) {
            function.bundles(preheader).for_each(|earlier| judge.duplicates.add(earlier));
        }
        let span = function.inst(inst).origin().span;
        let twin = judge.duplicates.find(function.inst(inst), &judge.nest.dominators);
        if twin.is_some_and(|twin| duplicates::replace(function, inst, twin)) {
            judge.feeds_no_phi.clear();
            self.journal.count("duplicates removed");
            self.journal.explain_at(span, || "removed: a preheader already computes this".into());
            return;
        }
        move_to_preheader(function, inst, preheader, self.journal);
        judge.pressure.note_hoisted(pressure::cost(function.inst(inst)));
        judge.duplicates.add(function.inst(inst));
        let results: SmallVec<[_; 2]> = function.inst(inst).defs().filter(|def| !def.is_dead()).collect();
        results.into_iter().for_each(|result| function.clear_kills(result.reg));
    }
}

struct Judge<'a> {
    nest: &'a Nest,
    pressure: Pressure,
    duplicates: Duplicates,
    is_constant: FxHashMap<PhysReg, bool>,
    /// Copies whose readers have been searched in vain.
    feeds_no_phi: FxHashSet<(InstId, LoopId)>,
    /// llc keeps the first answer for a block, whichever loop around it is asked about later.
    block_always_runs: Option<bool>,
    hoists_cheap: bool,
    avoids_speculation: bool,
}

impl Judge<'_> {
    fn decide(&mut self, inst: Inst, id: LoopId, preheader: BlockId) -> Verdict {
        let nest = self.nest;
        let always_runs = || self.always_runs(inst, id) && nest.always_runs(inst.function, id, inst.block());
        nest.obstacle(inst, id, always_runs).map_or(Ok(()), Err)?;
        self.check_invariant(inst, id, Reg::NONE)?;
        if shared_with_terminators(inst, preheader).is_some() {
            return Err("the preheader's terminators use or write one of its registers");
        }
        self.check_profit(inst, id)
    }

    fn always_runs(&mut self, inst: Inst, id: LoopId) -> bool {
        *self.block_always_runs.get_or_insert_with(|| self.nest.always_runs(inst.function, id, inst.block()))
    }

    fn is_constant(&mut self, function: &Function, reg: PhysReg) -> bool {
        *self.is_constant.entry(reg).or_insert_with(|| function.is_constant(reg))
    }

    fn is_inside(&self, function: &Function, id: LoopId, inst: InstId) -> bool {
        self.nest.loops.contains(id, function.inst(inst).block())
    }

    fn check_invariant(&mut self, inst: Inst, id: LoopId, ignored: Reg) -> Verdict {
        let function = inst.function;
        for operand in inst.regs().filter(|operand| operand.reg != ignored) {
            if let Some(reg) = operand.reg.virt() {
                if operand.reads() && function.defs(reg).any(|def| self.is_inside(function, id, def.inst)) {
                    return Err("an input is computed in the loop");
                } else if operand.is_def() && function.sole_def(reg).is_none() {
                    return Err("its result has other defs");
                }
            } else if let Some(reg) = operand.reg.phys() {
                if operand.is_use() && !self.is_constant(function, reg) && !inst.is_ignorable_use(operand) {
                    return Err("it reads a physical register that may change");
                }
                let live_ins = &function.block(self.nest.loops[id].header).live_ins;
                let is_live = || !operand.is_dead() || live_ins.iter().any(|live| live.reg.overlaps(reg));
                if operand.is_def() && is_live() {
                    return Err("it writes a live physical register");
                }
            }
        }
        Ok(())
    }

    fn check_profit(&mut self, inst: Inst, id: LoopId) -> Verdict {
        if inst.is_implicit_def() {
            return Ok(());
        }
        let is_cheap = inst.is_cheap_as_move() || inst.opcode() == Opcode::SUBREG_TO_REG;
        let needs_copy = self.feeds_phi(inst, id);
        if is_cheap && needs_copy {
            return Err("a PHI would need a copy of it, which costs as much");
        }
        // The allocator can move such a value back into the loop.
        if inst.is_trivially_rematerializable() {
            return Ok(());
        }
        let cost = pressure::cost(inst);
        let is_high = self.pressure.would_be_high(cost);
        let is_not_worth_a_register = is_cheap && !self.hoists_cheap && cost.iter().any(|&weight| weight > 0);
        if !is_high && !is_not_worth_a_register {
            return Ok(());
        }
        let reason =
            if is_high { "register pressure is high" } else { "it is cheaper than the register it would hold" };
        let is_known = |judge: &Self| judge.duplicates.find(inst, &judge.nest.dominators).is_some();
        if needs_copy || self.avoids_speculation && !self.always_runs(inst, id) && !is_known(self) {
            return Err(reason);
        }
        if self.frees_reader(inst, id, is_high) || inst.is_invariant_load() { Ok(()) } else { Err(reason) }
    }

    /// Whether the instruction only moves values, and hoisting it may let a reader follow.
    fn frees_reader(&mut self, inst: Inst, id: LoopId, is_pressure_high: bool) -> bool {
        let function = inst.function;
        let is_move = inst.is_copy() || inst.opcode() == Opcode::REG_SEQUENCE;
        let Some(result) = inst.reg(0).and_then(|result| result.reg.virt()).filter(|_| is_move) else { return false };
        let mut physical = inst.regs().filter_map(|operand| operand.reg.phys());
        physical.all(|reg| self.is_constant(function, reg))
            && function.uses(result).any(|read| {
                self.is_inside(function, id, read.inst)
                    && (!is_pressure_high || self.check_invariant(function.inst(read.inst), id, result.into()).is_ok())
            })
    }

    /// Whether a result reaches a PHI in the loop or at an exit, directly or through copies in the loop.
    fn feeds_phi(&mut self, inst: Inst, id: LoopId) -> bool {
        let (function, loops) = (inst.function, &self.nest.loops);
        let (mut pending, mut seen): (SmallVec<[Inst; 4]>, _) = (smallvec![inst], FxHashSet::default());
        while let Some(source) = pending.pop() {
            let results =
                source.defs().filter_map(|def| def.reg.virt()).filter(|&reg| function.sole_def(reg).is_some());
            for reader in results.flat_map(|reg| function.uses(reg)).map(|read| function.inst(read.inst)) {
                let is_inside = |block: &BlockId| loops.contains(id, *block);
                if reader.is_phi() && function.block(reader.block()).predecessors().iter().any(is_inside) {
                    return true;
                }
                let is_new = !self.feeds_no_phi.contains(&(reader.id, id));
                if reader.is_copy() && is_inside(&reader.block()) && is_new && seen.insert((reader.id, id)) {
                    pending.push(reader);
                }
            }
        }
        self.feeds_no_phi.extend(seen);
        false
    }
}

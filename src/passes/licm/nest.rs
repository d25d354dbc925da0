//! What both forms of the pass need to know of the loops, and what may leave one at all.

use super::HOIST_LOADS;
use crate::analysis::{Dominators, LoopId, Loops};
use crate::mir::{BlockId, Function, IdVec, Inst, InstId, MemBase, Reg, RegOperand, Text};
use crate::passes::{Context, Journal};
use crate::target::Opcode;
use std::cell::OnceCell;
use std::rc::Rc;

pub(super) struct Nest {
    pub loops: Rc<Loops>,
    pub dominators: Rc<Dominators>,
    /// Whether a load in the loop may see memory change.
    changes_memory: IdVec<LoopId, bool>,
    /// The nearest block that dominates all of the loop's ways out.
    last_sure_block: IdVec<LoopId, OnceCell<Option<BlockId>>>,
}

/// The loop's only predecessor, if that leads nowhere else and can take code at its end.
fn preheader(function: &Function, loops: &Loops, id: LoopId) -> Option<BlockId> {
    let has_fixed_end = |block| {
        function.block(loops[id].header).is_landing_pad
            || function.block(loops[id].header).is_asm_branch_target
            || function.bundles(block).next_back().is_some_and(Inst::is_return)
    };
    loops
        .predecessor(function, id)
        .filter(|&block| function.block(block).successors().len() == 1 && !has_fixed_end(block))
}

impl Nest {
    /// Gives each outermost loop a preheader where one can be made. `None` if there is no loop.
    pub fn prepare(function: &mut Function, context: &mut Context) -> Option<Nest> {
        let leads_back = |block| function.block(block).successors().iter().any(|&successor| successor <= block);
        if !function.blocks().any(leads_back) {
            return None;
        }
        let loops = context.analyses.loops(function);
        for &id in loops.outermost().iter().rev() {
            if let Some(from) = loops.predecessor(function, id).filter(|_| preheader(function, &loops, id).is_none())
                && function.split_edge(from, loops[id].header).is_some()
            {
                context.journal.count("preheaders made");
            }
        }
        let (loops, dominators) = (context.analyses.loops(function), context.analyses.dominators(function));
        let hoists_loads = context.options.switch(HOIST_LOADS.name).unwrap_or(true);
        let mut changes_memory = IdVec::filled(loops.all().count(), !hoists_loads);
        for block in function.blocks().filter(|&block| loops.innermost(block).is_some()) {
            if function.bundles(block).any(may_change_memory) {
                loops.around(block).for_each(|id| changes_memory[id] = true);
            }
        }
        let last_sure_block = loops.all().map(|_| OnceCell::new()).collect();
        Some(Nest { loops, dominators, changes_memory, last_sure_block })
    }

    pub fn preheader(&self, function: &Function, id: LoopId) -> Option<BlockId> {
        preheader(function, &self.loops, id)
    }

    /// The outermost loops that have a preheader, in llc's order.
    pub fn outermost(&self, function: &Function, journal: &mut Journal) -> Vec<(LoopId, BlockId)> {
        let with_preheader = |&id: &LoopId| {
            let found = self.preheader(function, id);
            if found.is_none() {
                let span = function.block(self.loops[id].header).span;
                journal
                    .explain_at(span, || "nothing leaves this loop: it has no preheader and none can be made".into());
            }
            Some((id, found?))
        };
        self.loops.outermost().iter().rev().filter_map(with_preheader).collect()
    }

    pub fn has_virtual_registers(&self, function: &Function) -> bool {
        let mut insts =
            function.blocks().filter(|&block| self.loops.depth(block) > 0).flat_map(|block| function.insts(block));
        insts.any(|inst| inst.regs().any(|operand| operand.reg.is_virtual()))
    }

    /// Whether control cannot leave the loop without passing `block`.
    pub fn always_runs(&self, function: &Function, id: LoopId, block: BlockId) -> bool {
        let find = || {
            let blocks = self.loops[id].blocks.iter().copied();
            let exiting = blocks.filter(|&block| self.loops.is_exiting(function, id, block));
            exiting.reduce(|sure, next| self.dominators.nearest_common(sure, next).unwrap_or(sure))
        };
        self.last_sure_block[id].get_or_init(find).is_none_or(|sure| self.dominators.dominates(block, sure))
    }

    /// Why the instruction must stay in the loop whatever its operands are, if it must.
    pub fn obstacle(&self, inst: Inst, id: LoopId, always_runs: impl FnOnce() -> bool) -> Option<&'static str> {
        let is_always_there = |base| matches!(base, MemBase::Got | MemBase::ConstantPool);
        let may_fault = || inst.may_load() && !inst.memory().iter().any(|access| is_always_there(access.base));
        if !inst.is_safe_to_move(false) || inst.is_bundled() && inst.opcode() != Opcode::BUNDLE {
            Some("it has effects besides its results")
        } else if !inst.is_safe_to_move(self.changes_memory[id]) {
            Some("the loop may change what it loads")
        } else if may_fault() && !always_runs() {
            Some("the loop can end without running this load")
        } else {
            inst.is_convergent().then_some("it is convergent")
        }
    }
}

fn may_change_memory(inst: Inst) -> bool {
    let has_effects = inst.has_side_effects() && inst.opcode() != Opcode::PSEUDO_PROBE;
    inst.may_store() || inst.is_call() || has_effects || inst.may_load() && inst.has_ordered_access()
}

/// The instruction would go before the preheader's terminators, so it must not depend on them, nor they on it.
pub(super) fn shared_with_terminators(inst: Inst, preheader: BlockId) -> Option<Reg> {
    let first = inst.function.first_terminator(preheader)?;
    let theirs = std::iter::once(first).chain(first.later()).flat_map(Inst::regs);
    let conflicts = |ours: &RegOperand| {
        theirs
            .clone()
            .any(|other| (ours.is_def() || other.is_def()) && ours.reg != Reg::NONE && ours.reg.overlaps(other.reg))
    };
    inst.regs().find(conflicts).map(|operand| operand.reg)
}

pub(super) fn move_to_preheader(function: &mut Function, inst: InstId, preheader: BlockId, journal: &mut Journal) {
    journal.count("instructions hoisted");
    journal.explain(function, inst, || format!("hoisted to {preheader:?}"));
    function.move_to(inst, function.before_terminators(preheader));
    // A debugger would otherwise seem to enter the loop early.
    function.details_mut(inst).origin.debug_location = Text::default();
}

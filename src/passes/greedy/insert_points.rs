//! Where in a block new code may go: after its prolog, and before its terminators.
//!
//! A block where threads join begins by turning them back on. A vector instruction above that runs for too few.

use super::State;
use crate::analysis::{LiveRange, Slot};
use crate::mir::{BlockId, Function, IdVec, Inst, InstFlags, InstId, Place, Reg, VirtReg};
use crate::target::{Opcode, PhysReg};
use std::cell::OnceCell;

/// For each block, the last instruction that turns threads on and has only scalar code above it.
#[derive(Default)]
pub struct ExecRestores(OnceCell<IdVec<BlockId, Option<InstId>>>);

impl ExecRestores {
    fn of(&self, function: &Function, block: BlockId) -> Option<InstId> {
        let find = |block: BlockId| {
            let scalar = function.bundles(block).take_while(|&inst| ignores_exec(inst));
            scalar.filter(|&inst| restores_exec(inst)).last().map(|inst| inst.id)
        };
        self.0.get_or_init(|| (0..function.block_count()).map(BlockId::new).map(find).collect())[block]
    }
}

fn restores_exec(inst: Inst) -> bool {
    use Opcode as O;
    let is_or = matches!(inst.opcode(), O::S_OR_B32 | O::S_OR_B64 | O::S_OR_SAVEEXEC_B32 | O::S_OR_SAVEEXEC_B64);
    // With a constant, it enters whole-wave mode instead.
    is_or && inst.modifies(PhysReg::EXEC) && inst.operands().iter().all(|operand| operand.as_reg().is_some())
}

/// Whether it does the same whichever threads are on.
fn ignores_exec(inst: Inst) -> bool {
    let is_vector = |reg: Reg| inst.function.class_of(reg).is_some_and(|class| class.has_vector_registers());
    is_prolog(inst) || inst.is_meta() || !inst.is_call() && !inst.regs().any(|operand| is_vector(operand.reg))
}

fn is_whole_wave(function: &Function, reg: Reg) -> bool {
    reg.virt().is_some_and(|reg| function.virt_reg(reg).is_whole_wave)
        || reg.phys().is_some_and(|reg| function.header.info.wwm_reserved.contains(&reg))
}

/// Whether it writes exec, or is what an earlier round of allocation may have put above such a write.
fn is_prolog(inst: Inst) -> bool {
    let is_split_copy = inst.flags().contains(InstFlags::LIVE_RANGE_SPLIT);
    let belongs_to_earlier_round = (is_split_copy || inst.is_implicit_def())
        && inst.reg(0).is_some_and(|result| match inst.function.class_of(result.reg) {
            Some(class) if class.is_sgpr() => is_split_copy,
            _ => is_whole_wave(inst.function, result.reg),
        });
    belongs_to_earlier_round
        || inst.opcode().is_sgpr_spill()
        || inst.opcode().is_whole_wave_spill()
        || !inst.is_terminator() && !inst.is_copy() && inst.modifies(PhysReg::EXEC)
}

/// The first of `insts` that is not a label, a debug instruction or, if asked, prolog.
fn first_of_body<'a>(mut insts: impl Iterator<Item = Inst<'a>>, skips_prolog: bool) -> Option<InstId> {
    let is_skipped = |inst: Inst| inst.is_position() || inst.is_debug_or_probe() || skips_prolog && is_prolog(inst);
    insts.find(|&inst| !inst.is_inside_bundle() && !is_skipped(inst)).map(|inst| inst.id)
}

impl State<'_> {
    /// The earliest place in a block for code that moves `reg`.
    pub fn first_place(&self, block: BlockId, reg: VirtReg) -> Place {
        let first = first_of_body(self.function.insts(block), !self.function.class(reg).is_sgpr());
        self.below_exec_restore(first.map_or(Place::End(block), Place::Before), reg)
    }

    /// Moves a place for code that moves `reg` down past the block's exec restore, if it has to and can be.
    pub fn below_exec_restore(&self, place: Place, reg: VirtReg) -> Place {
        let Place::Before(next) = place else { return place };
        if self.function.class(reg).is_sgpr() || self.function.virt_reg(reg).is_whole_wave {
            return place;
        }
        let (next, slots) = (self.function.inst(next), &self.liveness.slots);
        let Some(restore) = self.restores.of(self.function, next.block()) else { return place };
        let mut passed = std::iter::once(next).chain(next.later()).take_while(|inst| inst.id != restore);
        if slots.of(restore) < slots.at_place(self.function, place)
            || passed.any(|inst| inst.regs().any(|operand| operand.reg == reg))
        {
            return place;
        }
        first_of_body(self.function.inst(restore).later(), true).map_or(Place::End(next.block()), Place::Before)
    }

    /// The slot of the first instruction after the prolog, or the block's start if there is none.
    pub fn prolog_end(&self, block: BlockId) -> Slot {
        let slots = &self.liveness.slots;
        first_of_body(self.function.insts(block), true).map_or(slots.start(block), |inst| slots.of(inst))
    }

    /// The slot before which a copy of `range` must stand to reach all of the block's successors.
    pub fn last_slot(&self, block: BlockId, range: &LiveRange) -> Slot {
        let (function, slots) = (&*self.function, &self.liveness.slots);
        let is_side_exit = |&successor: &BlockId| {
            (function.block(successor).is_landing_pad || function.block(successor).is_asm_branch_target)
                && range.is_live_at(slots.start(successor))
        };
        if function.block(block).successors().iter().any(is_side_exit)
            && let Some(exit) =
                function.bundles(block).rfind(|inst| inst.is_call() || inst.opcode() == Opcode::INLINEASM_BR)
            && range.value_before(slots.end(block)).is_some_and(|value| range.def(value) < slots.of(exit.id))
        {
            return slots.of(exit.id);
        }
        function.first_terminator(block).map_or(slots.end(block), |inst| slots.of(inst.id))
    }

    /// The place of [`State::last_slot`].
    pub fn last_place(&self, block: BlockId, range: &LiveRange) -> Place {
        self.liveness.slots.inst_at(self.last_slot(block, range)).map_or(Place::End(block), Place::Before)
    }
}

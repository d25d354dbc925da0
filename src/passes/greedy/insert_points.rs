//! Where in a block new code may go: after its prolog and exec restore, and before its terminators.

use super::State;
use crate::analysis::{LiveRange, Slot};
use crate::mir::{BlockId, Function, IdVec, Inst, InstId, Place, VirtReg};
use crate::target::Opcode;
use std::cell::OnceCell;

/// Each block's [`Function::exec_restore`], which allocation never changes.
#[derive(Default)]
pub struct ExecRestores(OnceCell<IdVec<BlockId, Option<InstId>>>);

impl ExecRestores {
    fn of(&self, function: &Function, block: BlockId) -> Option<InstId> {
        let blocks = (0..function.block_count()).map(BlockId::new);
        self.0.get_or_init(|| blocks.map(|block| function.exec_restore(block)).collect())[block]
    }
}

impl State<'_> {
    /// The earliest place in a block for code that moves `reg`.
    pub fn first_place(&self, block: BlockId, reg: VirtReg) -> Place {
        let is_vector = !self.function.class(reg).is_sgpr();
        self.below_exec_restore(self.function.place_after_prolog(self.function.start_of(block), is_vector), reg)
    }

    /// The block's exec restore, if code that moves `reg` has to stay below it.
    fn restore_for(&self, block: BlockId, reg: VirtReg) -> Option<Inst<'_>> {
        let needs_threads = !self.function.class(reg).is_sgpr() && !self.function.virt_reg(reg).is_whole_wave;
        needs_threads.then(|| self.restores.of(self.function, block))?.map(|restore| self.function.inst(restore))
    }

    /// Whether the block has no place for code that moves `reg`, because its exec restore is a terminator.
    pub fn is_sealed(&self, block: BlockId, reg: VirtReg) -> bool {
        self.restore_for(block, reg).is_some_and(Inst::is_terminator)
    }

    /// Moves a place for code that moves `reg` down past the block's exec restore, if it has to and can be.
    pub fn below_exec_restore(&self, place: Place, reg: VirtReg) -> Place {
        let Place::Before(next) = place else { return place };

        let (next, slots) = (self.function.inst(next), &self.liveness.slots);
        let restore = self.restore_for(next.block(), reg).filter(|restore| !restore.is_terminator());
        let Some(restore) = restore.map(|restore| restore.id) else { return place };
        let mut passed = std::iter::once(next).chain(next.later()).take_while(|inst| inst.id != restore);
        if slots.of(restore) < slots.at_place(self.function, place)
            || passed.any(|inst| inst.regs().any(|operand| operand.reg == reg))
        {
            return place;
        }
        self.function.place_after_prolog(self.function.after(restore), true)
    }

    /// The slot of the first instruction after the prolog, or the block's start if there is none.
    pub fn prolog_end(&self, block: BlockId) -> Slot {
        match self.function.place_after_prolog(self.function.start_of(block), true) {
            Place::Before(inst) => self.liveness.slots.of(inst),
            Place::End(block) => self.liveness.slots.start(block),
        }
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

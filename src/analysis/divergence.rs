//! Loops that threads may leave in different rounds.
//!
//! Each thread keeps the vector results of its own last round, but a scalar register has only that of the very last.
//! A vector instruction that reads a scalar from such a loop therefore means something else after it.

use super::{Dominators, LoopId, Loops};
use crate::mir::{BlockId, Function, IdVec, Inst, VirtReg};
use crate::target::PhysReg;

pub enum Divergence {
    /// Nothing writes exec.
    Absent,
    /// For each loop, whether it writes exec.
    InLoops(Loops, IdVec<LoopId, bool>),
    /// Exec changes, and the function has a cycle that is no loop.
    Unknown,
}

impl Divergence {
    pub fn compute(function: &Function, dominators: &Dominators) -> Divergence {
        let mut writers = function.all_insts().filter(|inst| inst.changes_exec()).peekable();
        if writers.peek().is_none() {
            return Divergence::Absent;
        }
        if !is_reducible(function, dominators) {
            return Divergence::Unknown;
        }
        let loops = Loops::compute(function, dominators);
        let mut diverges = IdVec::filled(loops.all().count(), false);
        for id in writers.filter_map(|inst| loops.innermost(inst.block())) {
            diverges[id] = true;
        }
        for id in loops.all() {
            if let Some(parent) = loops[id].parent {
                diverges[parent] |= diverges[id];
            }
        }
        Divergence::InLoops(loops, diverges)
    }

    /// Whether each thread sees the scalar inputs of `def` in the block `to` as it did in `from`.
    fn keeps_inputs(&self, def: Inst, from: BlockId, to: BlockId) -> bool {
        let function = def.function;
        let writers = scalar_inputs(def).flat_map(|reg| function.defs(reg));
        let mut blocks = writers.map(|writer| function.inst(writer.inst).block());
        match self {
            Divergence::Absent => true,
            Divergence::Unknown => blocks.all(|block| function.block(block).predecessors().is_empty()),
            Divergence::InLoops(loops, diverges) => {
                let left = loops.around(from).take_while(|&id| !loops.contains(id, to)).last();
                left.is_none_or(|left| !diverges[left] || !blocks.any(|block| loops.contains(left, block)))
            }
        }
    }
}

impl super::Liveness {
    /// Whether `def`, which stood in `from`, gives each thread the same result in `to`, if its inputs are available there.
    pub fn threads_allow_clone(&self, def: Inst, from: BlockId, to: BlockId) -> bool {
        let compute = || Divergence::compute(def.function, &self.dominators);
        from == to
            || !def.uses_reg(PhysReg::EXEC)
            || scalar_inputs(def).next().is_none()
            || self.divergence.get_or_init(compute).keeps_inputs(def, from, to)
    }
}

fn scalar_inputs(def: Inst) -> impl Iterator<Item = VirtReg> {
    def.uses().filter_map(|read| read.reg.virt()).filter(move |&reg| def.function.class(reg).has_sgprs())
}

fn is_reducible(function: &Function, dominators: &Dominators) -> bool {
    let mut is_later = IdVec::filled(function.block_count(), false);
    dominators.postorder().iter().all(|&block| {
        let successors = function.block(block).successors();
        let is_fine = successors.iter().all(|&next| is_later[next] || dominators.dominates(next, block));
        is_later[block] = true;
        is_fine
    })
}

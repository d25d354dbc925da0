//! What the exec mask forbids.
//!
//! A vector instruction writes only the active threads. A clone is therefore made under the same exec as its users,
//! which must not look at other threads, and from inputs that each thread sees as it did at the original.

use crate::analysis::{Dominators, Loops};
use crate::mir::{BlockId, Function, Inst, VirtReg};
use crate::passes::rematerializer::Region;
use crate::target::{GcnFlags, Opcode, PhysReg};

fn changes_exec(inst: Inst) -> bool {
    inst.bundle().any(|member| member.defs().any(|def| def.reg.overlaps(PhysReg::EXEC)))
}

/// The runs of instructions that start with the same threads active. Nothing may go above the exec restore that
/// opens a block, so that is in none.
pub fn regions(function: &Function) -> Vec<Region> {
    let mut regions = Vec::new();
    for Region { first, last } in Region::of_blocks(function) {
        let insts = function.bundles(function.inst(first).block()).skip_while(|inst| inst.id != first);
        let mut start = None;
        for inst in insts.skip_while(|&inst| inst.is_debug() || changes_exec(inst) && !inst.is_terminator()) {
            let first = *start.get_or_insert(inst.id);
            if inst.id == last || changes_exec(inst) {
                regions.push(Region { first, last: inst.id });
                start = None;
            }
            if inst.id == last {
                break;
            }
        }
    }
    regions
}

pub struct ThreadRules {
    /// Whether the active threads ever change. If not, there are no rules.
    diverges: bool,
    /// `None` if the function has a cycle that is no loop.
    loops: Option<Loops>,
}

impl ThreadRules {
    pub fn new(function: &Function, dominators: &Dominators) -> ThreadRules {
        let mut is_later = vec![false; function.block_count()];
        let is_reducible = dominators.postorder().iter().all(|&block| {
            let successors = function.block(block).successors();
            let is_fine = successors.iter().all(|&next| is_later[next.index()] || dominators.dominates(next, block));
            is_later[block.index()] = true;
            is_fine
        });
        ThreadRules {
            diverges: function.all_insts().any(changes_exec),
            loops: is_reducible.then(|| Loops::compute(function, dominators)),
        }
    }

    /// Whether a register means the same to its users wherever it is computed.
    pub fn allow_value(&self, function: &Function, reg: VirtReg) -> bool {
        let mut defs = function.defs(reg).map(|def| function.inst(def.inst));
        if function.virt_reg(reg).is_whole_wave || defs.clone().any(Inst::is_convergent) {
            return false;
        }
        if !self.diverges || !defs.any(|def| def.uses_reg(PhysReg::EXEC)) {
            return true;
        }
        let mut users = function.uses(reg).map(|read| function.inst(read.inst));
        !function.class(reg).has_sgprs() && !users.any(sees_other_threads)
    }

    /// Whether a def that stood in `from` may be repeated in `to`. Threads leave a loop in different rounds, and each
    /// keeps the result of its own last one.
    pub fn allow_clone(&self, def: Inst, from: BlockId, to: BlockId) -> bool {
        let may_vary = def.uses_reg(PhysReg::EXEC) && def.uses().any(|read| read.reg.is_virtual());
        let stays_in_loop = |loops: &Loops| loops.innermost(from).is_none_or(|inner| loops.contains(inner, to));
        !self.diverges || !may_vary || from == to || self.loops.as_ref().is_some_and(stays_in_loop)
    }
}

fn sees_other_threads(user: Inst) -> bool {
    user.is_convergent()
        || user.is_inline_asm()
        || user.opcode() == Opcode::WWM_COPY
        || user.opcode().is(GcnFlags::DPP | GcnFlags::MAI | GcnFlags::WMMA | GcnFlags::SWMMAC)
}

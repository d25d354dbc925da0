//! What the exec mask forbids.
//!
//! A vector instruction writes only the active threads. A clone is therefore made under the same exec as its users,
//! which must not look at other threads, and from inputs that each thread sees as it did at the original.

use crate::analysis::{LiveRange, Liveness, Loops, Slot};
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
    /// Where the active threads change, in order. Without any, there are no rules.
    exec_changes: Vec<Slot>,
    /// `None` if the function has a cycle that is no loop.
    loops: Option<Loops>,
}

impl ThreadRules {
    pub fn new(function: &Function, liveness: &Liveness) -> ThreadRules {
        let dominators = &liveness.dominators;
        let mut is_later = vec![false; function.block_count()];
        let is_reducible = dominators.postorder().iter().all(|&block| {
            let successors = function.block(block).successors();
            let is_fine = successors.iter().all(|&next| is_later[next.index()] || dominators.dominates(next, block));
            is_later[block.index()] = true;
            is_fine
        });
        let changers = function.all_insts().filter(|&inst| changes_exec(inst));
        ThreadRules {
            exec_changes: changers.filter_map(|inst| liveness.slots.find(inst.id)).map(Slot::reg).collect(),
            loops: is_reducible.then(|| Loops::compute(function, dominators)),
        }
    }

    /// Whether a register means the same to its users wherever it is computed.
    pub fn allow_value(&self, function: &Function, liveness: &Liveness, reg: VirtReg) -> bool {
        let mut defs = function.defs(reg).map(|def| function.inst(def.inst));
        if function.virt_reg(reg).is_whole_wave || defs.clone().any(Inst::is_convergent) {
            return false;
        }
        if !defs.any(|def| def.uses_reg(PhysReg::EXEC)) || !self.changes_within(&liveness.intervals[reg].main) {
            return true;
        }
        let mut users = function.uses(reg).map(|read| function.inst(read.inst));
        !function.class(reg).has_sgprs() && !users.any(sees_other_threads)
    }

    fn changes_within(&self, range: &LiveRange) -> bool {
        range.segments.iter().any(|segment| {
            let next = self.exec_changes.get(self.exec_changes.partition_point(|&change| change < segment.start));
            next.is_some_and(|&change| change < segment.end)
        })
    }

    /// Whether a def that stood in `from` may be repeated in `to`. Threads leave a loop in different rounds, and each
    /// keeps the result of its own last one, but a scalar input has only that of the very last.
    pub fn allow_clone(&self, def: Inst, from: BlockId, to: BlockId) -> bool {
        let is_scalar = |reg: VirtReg| def.function.class(reg).has_sgprs();
        let may_vary = def.uses_reg(PhysReg::EXEC) && def.uses().filter_map(|read| read.reg.virt()).any(is_scalar);
        let stays_in_loop = |loops: &Loops| loops.innermost(from).is_none_or(|inner| loops.contains(inner, to));
        self.exec_changes.is_empty() || !may_vary || from == to || self.loops.as_ref().is_some_and(stays_in_loop)
    }
}

fn sees_other_threads(user: Inst) -> bool {
    user.is_convergent()
        || user.is_inline_asm()
        || user.opcode() == Opcode::WWM_COPY
        || user.opcode().is(GcnFlags::DPP | GcnFlags::MAI | GcnFlags::WMMA | GcnFlags::SWMMAC)
}

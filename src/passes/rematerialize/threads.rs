//! What the exec mask forbids.
//!
//! A vector instruction writes only the active threads. A clone is therefore made under the same exec as its users,
//! which must not look at other threads.

use crate::analysis::{LiveRange, Liveness, Slot};
use crate::mir::{Function, Inst, VirtReg};
use crate::passes::rematerializer::Region;
use crate::target::{GcnFlags, Opcode, PhysReg};

/// The runs of instructions that start with the same threads active. Nothing may go above the exec restore that
/// opens a block, so that is in none.
pub fn regions(function: &Function) -> Vec<Region> {
    let mut regions = Vec::new();
    for Region { first, last } in Region::of_blocks(function) {
        let insts = function.bundles(function.inst(first).block()).skip_while(|inst| inst.id != first);
        let mut start = None;
        for inst in insts.skip_while(|&inst| inst.is_debug() || inst.changes_exec() && !inst.is_terminator()) {
            let first = *start.get_or_insert(inst.id);
            if inst.id == last || inst.changes_exec() {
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
}

impl ThreadRules {
    pub fn new(function: &Function, liveness: &Liveness) -> ThreadRules {
        let changers = function.all_insts().filter(|inst| inst.changes_exec());
        ThreadRules { exec_changes: changers.filter_map(|inst| liveness.slots.find(inst.id)).map(Slot::reg).collect() }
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
}

fn sees_other_threads(user: Inst) -> bool {
    user.is_convergent()
        || user.is_inline_asm()
        || user.opcode() == Opcode::WWM_COPY
        || user.opcode().is(GcnFlags::DPP | GcnFlags::MAI | GcnFlags::WMMA | GcnFlags::SWMMAC)
}

//! The registers that a function may not allocate.

use super::{Frame, Function};
use crate::target::{PhysReg, RegClass, UnitSet};

const ALWAYS_RESERVED: [PhysReg; 20] = [
    PhysReg::MODE,
    PhysReg::EXEC,
    PhysReg::FLAT_SCR,
    PhysReg::M0,
    PhysReg::SRC_VCCZ,
    PhysReg::SRC_EXECZ,
    PhysReg::SRC_SCC,
    PhysReg::SRC_SHARED_BASE,
    PhysReg::SRC_SHARED_LIMIT,
    PhysReg::SRC_PRIVATE_BASE,
    PhysReg::SRC_PRIVATE_LIMIT,
    PhysReg::SRC_FLAT_SCRATCH_BASE,
    PhysReg::ASYNCCNT,
    PhysReg::TENSORCNT,
    PhysReg::SRC_POPS_EXITING_WAVE_ID,
    PhysReg::XNACK_MASK,
    PhysReg::LDS_DIRECT,
    PhysReg::TBA,
    PhysReg::TMA,
    PhysReg::SGPR_NULL64,
];

impl Function {
    /// Works out [`Function::reserved`] from the header. Call it again after a change to `header.info`.
    pub fn update_reserved(&mut self) {
        let (info, mut reserved) = (&self.header.info, UnitSet::EMPTY);
        let banks = [
            (RegClass::SGPR_32, info.budget.max_sgprs),
            (RegClass::VGPR_32, info.budget.max_vgprs),
            (RegClass::AGPR_32, info.budget.max_agprs),
        ];
        for (bank, allowed) in banks {
            if let (Some(&first), Some(&last)) = (bank.members().get(allowed as usize), bank.members().last()) {
                reserved.insert_between(first, last);
            }
        }
        let copies_through_vgpr = self.subtarget.copies_agprs_through_vgpr();
        let assigned = [
            info.scratch_resource,
            info.stack_pointer,
            info.frame_offset,
            info.long_branch_register,
            info.sgpr_for_exec_copy,
            info.vgpr_for_agpr_copy.filter(|_| copies_through_vgpr),
            self.has_base_pointer().then(|| PhysReg::sgpr(34)),
        ];
        let lists = [&ALWAYS_RESERVED[..], RegClass::TTMP_32.members(), &info.non_wwm_vgprs, &info.wwm_reserved];
        lists.into_iter().flatten().chain(assigned.iter().flatten()).for_each(|&reg| reserved.insert_reg(reg));
        self.reserved = reserved;
    }

    /// Whether the function realigns its stack, and so needs another register to reach its arguments.
    pub fn has_base_pointer(&self) -> bool {
        let (header, attributes) = (&self.header, &self.ir().attributes);
        let is_forced =
            (attributes.has("alignstack") || attributes.has("stackrealign")) && !attributes.has("no-realign-stack");
        let owns_whole_stack = header.info.is_entry_function || header.calling_convention.is_chain();
        !owns_whole_stack && (is_forced || header.frame.max_align() > Frame::STACK_ALIGN)
    }
}

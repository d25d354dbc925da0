//! Which physical registers a function touches anywhere.

use crate::mir::{Function, Operand};
use crate::target::{PhysReg, UnitSet};
use smallvec::SmallVec;

#[derive(Default)]
pub struct Usage {
    named: UnitSet,
    written: UnitSet,
    masks: SmallVec<[Operand; 2]>,
}

impl Usage {
    pub fn of(function: &Function) -> Usage {
        let mut usage = Usage::default();
        for reg in function.mentioned_physical().filter(|&reg| function.is_mentioned(reg)) {
            usage.named.insert_reg(reg);
            if function.defs(reg).next().is_some() {
                usage.written.insert_reg(reg);
            }
        }
        for &operand in function.all_insts().flat_map(|inst| inst.operands()) {
            if function.preserved_by(operand).is_some() && !usage.masks.contains(&operand) {
                usage.masks.push(operand);
            }
        }
        usage
    }

    pub fn is_named(&self, reg: PhysReg) -> bool {
        self.named.touches(reg)
    }

    pub fn is_modified(&self, function: &Function, reg: PhysReg) -> bool {
        self.written.touches(reg) || self.is_clobbered(function, reg)
    }

    /// Whether it could hold a value throughout the function.
    pub fn is_spare(&self, function: &Function, reg: PhysReg) -> bool {
        function.is_allocatable(reg) && !self.is_named(reg) && !self.is_clobbered(function, reg)
    }

    fn is_clobbered(&self, function: &Function, reg: PhysReg) -> bool {
        self.masks.iter().filter_map(|&mask| function.preserved_by(mask)).any(|preserved| !preserved.contains(reg))
    }
}

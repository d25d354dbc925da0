//! The register classes that instructions demand of their operands.

use super::{Function, Inst, VirtReg};
use crate::target::RegClass;

impl Inst<'_> {
    /// The class that the register, or the part of it, at operand `index` must be in.
    pub fn required_class(self, index: usize) -> Option<RegClass> {
        if !self.is_inline_asm() {
            return self.opcode().operands().get(index)?.class(&self.function.subtarget);
        }
        let operand = self.reg(index)?;
        self.asm_group_of(operand.tied_to().filter(|_| operand.is_use()).unwrap_or(index))?.class()
    }

    /// The largest subclass of `class` that the register at operand `index` could have.
    pub fn narrow_class(self, index: usize, class: RegClass) -> Option<RegClass> {
        let sub = self.reg(index)?.sub;
        match self.required_class(index) {
            Some(required) if sub.is_some() => class.subclass_with_part_in(sub, required),
            Some(required) => class.common_subclass(required),
            None => class.subclass_with(sub),
        }
    }
}

impl Function {
    /// Narrows a register's class to lie within `required`. Returns the class, or `None` if it cannot.
    pub fn constrain_class(&mut self, reg: VirtReg, required: RegClass) -> Option<RegClass> {
        let class = self.class(reg).common_subclass(required)?;
        self.set_class(reg, class);
        Some(class)
    }

    /// Gives a register the widest class that all of its operands allow. Returns whether that is a change.
    pub fn widen_class(&mut self, reg: VirtReg) -> bool {
        let old = self.class(reg);
        let widest = Some(self.subtarget.widest_legal_class(old)).filter(|&class| class != old);
        let new = widest.and_then(|widest| {
            self.mentions(reg).try_fold(widest, |class, mention| {
                self.inst(mention.inst).narrow_class(mention.index, class).filter(|&class| class != old)
            })
        });
        new.inspect(|&class| self.set_class(reg, class)).is_some()
    }
}

//! What an instruction is and does. Asked of the first instruction of a bundle, a property holds if any member has it.

use super::{AsmEffects, Inst, InstFlags, MemBase, MemFlags, MemOperand, Reg, RegOperand, VirtReg};
use crate::target::{Opcode, PhysReg, Property};

impl Inst<'_> {
    /// Whether it has any of `properties`.
    #[inline]
    pub fn has(self, properties: Property) -> bool {
        if self.flags() & InstFlags::BUNDLED == InstFlags::BUNDLED_WITH_NEXT {
            return self.bundle().any(|member| member.opcode().has(properties));
        }
        self.opcode().has(properties)
    }

    #[inline]
    pub fn is_copy(self) -> bool {
        self.opcode() == Opcode::COPY
    }

    /// The destination and source of a `COPY` or a `WWM_COPY`.
    pub fn copy_operands(self) -> Option<(RegOperand, RegOperand)> {
        matches!(self.opcode(), Opcode::COPY | Opcode::WWM_COPY).then(|| self.reg(0).zip(self.reg(1)))?
    }

    /// A `COPY` with no subregister index.
    pub fn is_full_copy(self) -> bool {
        self.is_copy() && self.copy_operands().is_some_and(|(to, from)| to.sub.is_none() && from.sub.is_none())
    }

    pub fn is_identity_copy(self) -> bool {
        self.is_copy() && self.copy_operands().is_some_and(|(to, from)| (to.reg, to.sub) == (from.reg, from.sub))
    }

    pub fn is_copy_like(self) -> bool {
        matches!(self.opcode(), Opcode::COPY | Opcode::SUBREG_TO_REG)
    }

    pub fn is_phi(self) -> bool {
        matches!(self.opcode(), Opcode::PHI | Opcode::G_PHI)
    }

    pub fn is_implicit_def(self) -> bool {
        self.opcode() == Opcode::IMPLICIT_DEF
    }

    #[inline]
    pub fn is_debug(self) -> bool {
        self.opcode().is_debug()
    }

    pub fn is_debug_value(self) -> bool {
        matches!(self.opcode(), Opcode::DBG_VALUE | Opcode::DBG_VALUE_LIST)
    }

    /// Whether it is there for debuggers or profilers only. Such an instruction has no slot.
    #[inline]
    pub fn is_debug_or_probe(self) -> bool {
        self.is_debug() || self.opcode() == Opcode::PSEUDO_PROBE
    }

    /// A label or CFI directive, whose address matters.
    pub fn is_position(self) -> bool {
        (Opcode::CFI_INSTRUCTION..=Opcode::ANNOTATION_LABEL).contains(&self.opcode())
    }

    /// Whether it emits no code.
    pub fn is_meta(self) -> bool {
        self.opcode().has(Property::META)
    }

    /// Whether it is expected to emit no code once registers are allocated.
    pub fn is_transient(self) -> bool {
        let is_move = matches!(self.opcode(), Opcode::INSERT_SUBREG | Opcode::REG_SEQUENCE | Opcode::COPY_LANEMASK);
        is_move || self.is_phi() || self.is_copy_like() || self.is_meta()
    }

    pub fn is_terminator(self) -> bool {
        self.has(Property::TERMINATOR)
    }

    pub fn is_branch(self) -> bool {
        self.has(Property::BRANCH)
    }

    pub fn is_barrier(self) -> bool {
        self.has(Property::BARRIER)
    }

    pub fn is_call(self) -> bool {
        self.has(Property::CALL)
    }

    pub fn is_return(self) -> bool {
        self.has(Property::RETURN)
    }

    pub fn is_cheap_as_move(self) -> bool {
        let mut members = self.bundle().filter(|member| member.opcode() != Opcode::BUNDLE);
        if self.is_inside_bundle() {
            return self.opcode().has(Property::CHEAP_AS_MOVE);
        }
        members.all(|member| member.opcode().has(Property::CHEAP_AS_MOVE))
    }

    pub fn may_load(self) -> bool {
        self.has(Property::MAY_LOAD) || self.asm_effects().contains(AsmEffects::MAY_LOAD)
    }

    pub fn may_store(self) -> bool {
        self.has(Property::MAY_STORE) || self.asm_effects().contains(AsmEffects::MAY_STORE)
    }

    pub fn has_side_effects(self) -> bool {
        self.has(Property::SIDE_EFFECTS) || self.asm_effects().contains(AsmEffects::SIDE_EFFECTS)
    }

    pub fn is_convergent(self) -> bool {
        self.asm_effects().contains(AsmEffects::CONVERGENT)
            || self.has(Property::CONVERGENT) && !self.flags().contains(InstFlags::NO_CONVERGENT)
    }

    pub fn may_raise_fp_exception(self) -> bool {
        self.has(Property::MAY_RAISE_FP_EXCEPTION) && !self.flags().contains(InstFlags::NO_FP_EXCEPT)
    }

    /// Whether it may make a volatile or atomic access. One without memory operands may.
    pub fn has_ordered_access(self) -> bool {
        let touches_memory = self.may_load() || self.may_store() || self.is_call() || self.has_side_effects();
        touches_memory && (self.memory().is_empty() || !self.memory().iter().all(MemOperand::is_unordered))
    }

    /// Whether it loads a value that is the same, and can be loaded, anywhere in the function.
    pub fn is_invariant_load(self) -> bool {
        let is_constant = |access: &MemOperand| match access.base {
            _ if access.flags.contains(MemFlags::INVARIANT | MemFlags::DEREFERENCEABLE) => true,
            MemBase::Frame(object) => self.function.header.frame.is_immutable(object),
            base => matches!(base, MemBase::Got | MemBase::JumpTable | MemBase::ConstantPool),
        };
        let is_invariant = |access: &MemOperand| access.is_unordered() && !access.is_store() && is_constant(access);
        self.may_load() && !self.memory().is_empty() && self.memory().iter().all(is_invariant)
    }

    /// Whether nothing but its registers ties it to its place, given whether it would pass a store.
    pub fn is_safe_to_move(self, past_store: bool) -> bool {
        let orders_memory = self.may_store() || self.is_call() || self.may_load() && self.has_ordered_access();
        let is_pinned = self.is_phi() || self.is_position() || self.is_debug() || self.is_terminator();
        let has_effects = self.may_raise_fp_exception() || self.has(Property::SIDE_EFFECTS) || self.is_inline_asm();
        !(orders_memory || is_pinned || has_effects || past_store && self.may_load() && !self.is_invariant_load())
    }

    /// Whether a use, undefined or not, overlaps `reg`.
    pub fn uses_reg(self, reg: impl Into<Reg>) -> bool {
        let reg = reg.into();
        self.uses().any(|operand| operand.reg.overlaps(reg))
    }

    /// Whether a def overlaps `reg`, or a register mask does not preserve it.
    pub fn modifies(self, reg: impl Into<Reg>) -> bool {
        let reg = reg.into();
        self.defs().any(|def| def.reg.overlaps(reg)) || reg.phys().is_some_and(|reg| self.clobbers_by_mask(reg))
    }

    pub fn clobbers_by_mask(self, reg: PhysReg) -> bool {
        self.operands()
            .iter()
            .filter_map(|&operand| self.function.preserved_by(operand))
            .any(|kept| !kept.contains(reg))
    }

    /// Whether the register's earlier value matters, to a use or to a def of a part.
    pub fn reads_virtual(self, reg: VirtReg) -> bool {
        let operands = self.regs().filter(|operand| operand.reg == reg);
        let mut defs = operands.clone().filter(|operand| operand.is_def()).peekable();
        let keeps_other_lanes = defs.peek().is_some() && defs.all(|def| def.sub.is_some() && !def.is_undef());
        keeps_other_lanes || operands.into_iter().any(|operand| operand.is_use() && !operand.is_undef())
    }

    pub fn all_defs_are_dead(self) -> bool {
        self.defs().all(RegOperand::is_dead)
    }
}

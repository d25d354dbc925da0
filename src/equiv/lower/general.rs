//! Every other instruction: a computation, a load or an effect, whose opcode is never looked into.

use super::Lowering;
use super::pseudos::real_opcode;
use crate::equiv::program::{Action, Effect, EffectKind, Location, Origin, Role, Source, Threads};
use crate::equiv::value::{Commutation, Constant, Run, Value};
use crate::mir::{Inst, MemBase, MemFlags, MemOperand, Operand, RegFlags, RegOperand, SymbolKind};
use crate::target::{GcnFlags, Opcode, OperandName, PhysReg, Property, Relation};
use rustc_hash::FxHasher;
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};

type Indices = SmallVec<[usize; 8]>;

/// What goes with each of the two sources that commuting swaps.
const COMMUTED: [[OperandName; 3]; 2] = [
    [OperandName::SRC0_MODIFIERS, OperandName::SRC0, OperandName::SRC0_SEL],
    [OperandName::SRC1_MODIFIERS, OperandName::SRC1, OperandName::SRC1_SEL],
];
/// The bit of the first source's modifiers that belongs to the result.
const RESULT_SELECT: i64 = 1 << 3;

/// The targets of an export that are positions.
const POSITIONS: std::ops::RangeInclusive<i64> = 12..=16;

fn effect_kind(inst: Inst, opcode: Opcode, branches: bool) -> Option<EffectKind> {
    let is_ordered = opcode.has(Property::MAY_LOAD | Property::MAY_STORE) && inst.has_ordered_access();
    let is_barrier = opcode.has(Property::SIDE_EFFECTS | Property::CALL | Property::TERMINATOR)
        || inst.is_inline_asm() && (inst.has_side_effects() || inst.may_load() || inst.may_store())
        || is_ordered && !inst.is_invariant_load();
    match () {
        () if branches => Some(EffectKind::Branch),
        () if opcode.is(GcnFlags::EXP) => {
            Some(EffectKind::Export { is_position: inst.imm(0).is_some_and(|target| POSITIONS.contains(&target)) })
        }
        () if is_barrier => Some(EffectKind::Barrier),
        () if opcode.has(Property::MAY_STORE) => Some(EffectKind::Store),
        () if inst.is_inline_asm() && inst.defs().next().is_some() => None,
        () if opcode.def_count() == 0 && opcode.implicit_defs().is_empty() => {
            let is_idle =
                opcode.is_target_specific() && !opcode.has(Property::MAY_LOAD) && inst.defs().next().is_none();
            Some(if is_idle { EffectKind::Idle } else { EffectKind::Barrier })
        }
        () => None,
    }
}

/// Whether implicit operands that the opcode does not declare are read and written, rather than notes on liveness.
fn heeds_added_operands(inst: Inst, opcode: Opcode, kind: Option<EffectKind>) -> bool {
    let accesses_memory = opcode.has(Property::MAY_LOAD | Property::MAY_STORE) && !opcode.has(Property::CALL);
    let is_indexed = || inst.uses().any(|used| used.is_implicit() && used.reg == PhysReg::M0);
    !accesses_memory && (kind.is_some() || inst.is_inline_asm() || is_indexed())
}

impl Lowering<'_, '_> {
    pub fn general(&mut self, inst: Inst, branches: bool) {
        let opcode = real_opcode(inst.opcode());
        let kind = effect_kind(inst, opcode, branches);
        self.clobber_early(inst);
        let is_plain_return = opcode == Opcode::S_SETPC_B64_return && inst.reg(0).is_some_and(RegOperand::is_undef);
        let (opcode, commutation) = match is_plain_return {
            true => (Opcode::SI_RETURN, None),
            false => self.explicit_operands(inst, opcode, kind),
        };
        let added = self.declared_implicit_operands(inst, opcode);
        self.hidden_sources(inst, kind, self.threads(inst, opcode, kind));
        let heeds_all = heeds_added_operands(inst, opcode, kind);
        // A tied operand supplies the bits that the instruction leaves as they are.
        let is_heeded = |&index: &usize| heeds_all || inst.reg(index).is_some_and(|it| it.tied_to().is_some());
        let pins = kind.is_some() && (inst.is_call() || has_caller(inst) || inst.is_inline_asm());
        for index in added.into_iter().filter(is_heeded) {
            self.added_operand(inst, index);
            inst.reg(index).filter(|_| pins).into_iter().for_each(|operand| self.pin_register(operand, index));
        }
        let action = match kind {
            Some(kind) => self.effect(inst, opcode, kind),
            None if opcode.has(Property::MAY_LOAD) && !reads_constant_memory(inst) => Action::Load(opcode),
            None => Action::Compute(opcode, commutation),
        };
        self.finish(inst, action, self.threads(inst, opcode, kind));
        self.clobber(inst);
        self.forget_other_lanes(inst);
    }

    /// An early-clobber def may be written before the sources are read.
    fn clobber_early(&mut self, inst: Inst) {
        let is_written = |def: &RegOperand| !def.is_implicit() || inst.is_inline_asm();
        for def in inst.defs().filter(|def| def.is_early_clobber() && is_written(def) && def.tied_to().is_none()) {
            self.write_register(def);
            self.finish_forget(inst);
        }
    }

    /// Adds an operation for each register mask. It spares what the instruction itself has just written.
    fn clobber(&mut self, inst: Inst) {
        let results = self.program.operations.last().map(|call| call.targets).unwrap_or_default();
        for &mask in inst.operands().iter().filter(|&&operand| self.function.preserved_by(operand).is_some()) {
            self.clobbers.push((self.program.operations.len(), mask, results));
            self.finish(inst, Action::Forget, Threads::Each);
        }
    }

    /// Reads and writes them. Of two opcodes that are each other's reverse, only the original is returned.
    fn explicit_operands(&mut self, inst: Inst, opcode: Opcode, kind: Option<EffectKind>) -> (Opcode, Commutation) {
        let groups = commuted_groups(inst, opcode).filter(|_| kind.is_none());
        let original = groups.as_ref().and_then(|_| opcode.related(Relation::COMMUTE_ORIGINAL));
        let reversed = groups.as_ref().and_then(|_| opcode.related(Relation::COMMUTE_REVERSED));
        let is_symmetric = groups.is_some() && original.or(reversed).is_none_or(|other| other == opcode);
        let mut groups = groups.unwrap_or_default();
        if original.is_some() {
            groups.swap(0, 1);
        }
        let widths = groups.each_ref().map(|group| {
            let start = self.program.sources.len();
            group.iter().for_each(|&index| self.read_operand(inst, index, Role::Data));
            (self.program.sources.len() - start) as u8
        });
        let mask = own_bit_operand(opcode);
        for index in (0..inst.explicit_count()).filter(|index| !groups.iter().any(|group| group.contains(index))) {
            match inst.operand(index) {
                Operand::Reg(def) if def.is_def() => self.write_register(def),
                Operand::Block(_) if kind == Some(EffectKind::Branch) => {}
                // Its number depends on what else the file holds.
                Operand::Symbol(SymbolKind::Metadata, _) if inst.is_inline_asm() => {}
                _ => self.read_operand(inst, index, if mask == Some(index) { Role::OwnBit } else { Role::Data }),
            }
        }
        (original.unwrap_or(opcode), is_symmetric.then_some((widths[0], widths[1])))
    }

    /// Reads and writes the registers that the opcode declares, and returns the other implicit operands.
    fn declared_implicit_operands(&mut self, inst: Inst, opcode: Opcode) -> Indices {
        let mut added: Indices = (inst.explicit_count()..inst.operands().len()).collect();
        let uses = opcode.implicit_uses().iter().map(|&reg| (reg, false));
        for (reg, is_def) in uses.chain(opcode.implicit_defs().iter().map(|&reg| (reg, true))) {
            let is_it =
                |index: &usize| inst.reg(*index).is_some_and(|it| it.is_def() == is_def && it.reg.overlaps(reg));
            let index = added.iter().position(is_it).map(|position| added.remove(position));
            let mut operand = index.and_then(|index| inst.reg(index)).unwrap_or(RegOperand::read(reg));
            operand.reg = if reg == PhysReg::VCC { self.function.subtarget.vcc() } else { reg }.into();
            let takes_carry = reg == PhysReg::VCC && opcode.is(GcnFlags::VALU);
            if is_def {
                self.write_register(operand);
            } else if reg != PhysReg::EXEC || !opcode.is(GcnFlags::VALU) && !self.writes_vector() {
                let role = if takes_carry { Role::OwnBit } else { Role::Data };
                self.read_register(operand, role, index.map(|index| index as u16));
            }
        }
        added
    }

    fn added_operand(&mut self, inst: Inst, index: usize) {
        match inst.operand(index) {
            Operand::Reg(def) if def.is_def() => {
                let mut places = self.written_places(def);
                places.retain(|place| !self.open_targets().contains(place));
                self.write(&places);
            }
            Operand::Symbol(SymbolKind::Metadata, _) => {}
            _ => self.read_operand(inst, index, Role::Data),
        }
    }

    fn threads(&self, inst: Inst, opcode: Opcode, kind: Option<EffectKind>) -> Threads {
        let writes_exec = self.open_targets().iter().any(|place| place.location == Location::EXEC[0]);
        let is_vector = opcode.is(GcnFlags::VALU) || self.writes_vector();
        match () {
            () if !is_vector => Threads::Wave,
            () if inst.is_convergent() || opcode.is(GcnFlags::DPP | GcnFlags::WQM) => Threads::Together,
            () if writes_exec || kind.is_some() => Threads::Together,
            () => Threads::Each,
        }
    }

    /// What an instruction depends on without saying so.
    fn hidden_sources(&mut self, inst: Inst, kind: Option<EffectKind>, threads: Threads) {
        let is_vector = |operand: RegOperand| match operand.reg.virt() {
            Some(reg) => self.function.virt_reg(reg).class.is_none_or(|class| class.has_vector_registers()),
            None => operand.reg.phys().is_some_and(|reg| reg.is_vgpr() || reg.is_agpr()),
        };
        let sees_threads = || inst.is_call() || inst.is_return() || inst.is_inline_asm() || inst.regs().any(is_vector);
        if threads == Threads::Together || kind.is_some() && sees_threads() {
            self.read_physical(PhysReg::EXEC);
        }
        let has_caller = has_caller(inst);
        if inst.is_call() || has_caller {
            self.read_physical(PhysReg::MODE);
            self.function.header.info.stack_pointer.into_iter().for_each(|reg| self.read_physical(reg));
        }
        if has_caller {
            self.restored.iter().for_each(|&reg| self.read_physical(reg));
        }
        for access in inst.memory().iter().filter(|access| !access.is_unordered()) {
            let scope = self.graph.symbol(self.function.text(access.sync_scope), i64::from(access.is_volatile()));
            self.read_origin(Origin::Fixed(scope));
            self.read_constant(Constant::Immediate((access.ordering as i64) << 8 | access.failure_ordering as i64));
        }
        if inst.opcode().is_generic() {
            let types = inst.regs().filter_map(|operand| operand.reg.virt()).map(|reg| self.function.virt_reg(reg).ty);
            let sizes: Vec<_> = types.chain(inst.memory().iter().map(|access| access.ty)).collect();
            let types = self.graph.symbol(&format!("{sizes:?}"), 0);
            self.read_origin(Origin::Fixed(types));
        }
    }

    /// Gives the registers that follow from others, or from memory, the value that `inst` is about to read.
    pub fn refresh_derived(&mut self, inst: Inst) {
        for used in inst.uses().filter(|used| used.reads()) {
            let (source, action) = match used.reg.phys() {
                Some(PhysReg::SRC_SCC) => (PhysReg::SCC, Action::Compute(Opcode::S_NOP, None)),
                Some(PhysReg::SRC_VCCZ) => (self.function.subtarget.vcc(), Action::Compute(Opcode::S_NOP, None)),
                Some(PhysReg::SRC_EXECZ) => (PhysReg::EXEC, Action::Compute(Opcode::S_NOP, None)),
                Some(PhysReg::LDS_DIRECT) => (PhysReg::M0, Action::Load(Opcode::S_NOP)),
                Some(reg @ PhysReg::SRC_POPS_EXITING_WAVE_ID) => (reg, Action::Load(Opcode::S_NOP)),
                _ => continue,
            };
            self.read_physical(source);
            let places = self.places(used);
            self.write(&places);
            self.finish(inst, action, Threads::Wave);
        }
    }

    /// Code that is not here looks for a value in the very register that the operand names, unless that is still free.
    fn pin_register(&mut self, operand: RegOperand, index: usize) {
        let pinned = operand.reg.phys().filter(|_| !operand.has(RegFlags::RENAMABLE));
        let value = pinned.map_or(Value::UNDEFINED, |reg| self.graph.symbol(reg.name(), 0));
        let origin = Origin::Fixed(value);
        self.program.sources.push(Source { origin, role: Role::Name, operand: Some(index as u16), lane: 0 });
    }

    fn effect(&mut self, inst: Inst, opcode: Opcode, kind: EffectKind) -> Action {
        let mut hasher = FxHasher::default();
        for source in &self.program.sources[self.open.0..] {
            match source.origin {
                Origin::Fixed(value) if !value.is_undefined() && source.role != Role::Name => {
                    value.bits().hash(&mut hasher)
                }
                _ => {}
            }
        }
        for access in inst.memory() {
            (access.offset, access.address_space).hash(&mut hasher);
            match access.base {
                MemBase::Local(text) | MemBase::Global(text) => self.function.text(text).hash(&mut hasher),
                // Only its globals, since llc may spell the rest another way.
                MemBase::Constant(text) => {
                    let words = self.function.text(text).split([' ', ',', '(', ')', '`']);
                    words.filter(|word| word.starts_with('@')).for_each(|global| global.hash(&mut hasher));
                }
                MemBase::Frame(object) => self.stack_object(object).bits().hash(&mut hasher),
                _ => {}
            }
        }
        opcode.index().hash(&mut hasher);
        let sources = Run::new(self.open.0, self.program.sources.len());
        self.program.effects.push(Effect { inst: inst.id, opcode, kind, sources, key: hasher.finish() });
        Action::Effect(self.program.effects.len() as u32 - 1)
    }
}

fn has_caller(inst: Inst) -> bool {
    inst.is_return() && inst.opcode() != Opcode::S_ENDPGM
}

fn reads_constant_memory(inst: Inst) -> bool {
    let is_invariant = |access: &MemOperand| access.flags.contains(MemFlags::INVARIANT);
    inst.is_invariant_load() || !inst.memory().is_empty() && inst.memory().iter().all(is_invariant)
}

/// The operands of the two sources, if the instruction can swap them.
fn commuted_groups(inst: Inst, opcode: Opcode) -> Option<[Indices; 2]> {
    if !opcode.has(Property::COMMUTABLE) || opcode.is(GcnFlags::DPP) {
        return None;
    }
    let groups = COMMUTED.map(|names| names.iter().filter_map(|&name| opcode.operand_index(name)).collect::<Indices>());
    let modifiers = inst.named(OperandName::SRC0_MODIFIERS).and_then(Operand::as_imm).unwrap_or(0);
    let selects_result =
        opcode.is(GcnFlags::VOP3_OPSEL) && !opcode.is(GcnFlags::VOP3P) && modifiers & RESULT_SELECT != 0;
    (!groups[0].is_empty() && groups[0].len() == groups[1].len() && !selects_result).then_some(groups)
}

/// The operand that holds a condition or a carry for each thread.
fn own_bit_operand(opcode: Opcode) -> Option<usize> {
    use Opcode as O;
    let has_one = matches!(opcode, O::V_CNDMASK_B32_e64 | O::V_ADDC_U32_e64 | O::V_SUBB_U32_e64 | O::V_SUBBREV_U32_e64);
    has_one.then(|| opcode.operand_index(OperandName::SRC2))?
}

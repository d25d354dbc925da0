//! Before a register is spilled, gives each read that can have one its own copy of the value's computation.

use super::{Spiller, bundles_naming, operands_naming};
use crate::analysis::{Slot, ValueId};
use crate::mir::{InstId, LowLevelType, Mention, Operand, Place, RegFlags, VirtReg};
use crate::target::{Opcode, OperandName, SubIndex};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// The values of the group that some read still needs.
type Needed = FxHashSet<(VirtReg, ValueId)>;

impl Spiller<'_, '_> {
    /// Registers that no read needs any more leave the group.
    pub(super) fn recompute_reads(&mut self) {
        let (mut kept_reads, mut changed) = (Vec::new(), false);
        for reg in self.group.clone() {
            for head in bundles_naming(self.state.function, reg) {
                changed |= self.recompute_read(reg, head, &mut kept_reads);
            }
        }
        if !changed {
            return;
        }
        let needed = self.needed_values(kept_reads);
        for reg in self.group.clone() {
            let values = self.state.interval(reg).main.values();
            let unneeded: Vec<_> = values.filter(|&(value, _)| !needed.contains(&(reg, value))).collect();
            unneeded.into_iter().for_each(|(_, def)| self.give_up_def(reg, def));
        }
        if self.dead.is_empty() {
            return;
        }
        self.state.delete_dead(&mut self.dead, &self.group);
        for reg in self.group.extract_if(.., |&mut reg| !self.state.function.is_mentioned(reg)).collect::<Vec<_>>() {
            self.state.retire(reg);
        }
    }

    /// Returns whether the bundle at `head` read `reg` and now does not.
    fn recompute_read(&mut self, reg: VirtReg, head: InstId, kept_reads: &mut Vec<(VirtReg, ValueId)>) -> bool {
        let state = &mut *self.state;
        let operands = operands_naming(state.function, head, reg);
        if !operands.iter().any(|mention| mention.operand.reads()) {
            return false;
        }
        let slot = state.liveness.slots.of(head);
        let Some(value) = state.interval(reg).main.value_at(slot) else {
            state.function.set_flags_where(head, RegFlags::UNDEF, true, |read| read.is_use() && read.reg == reg);
            return true;
        };
        if self.inner_copies.contains(&head) {
            return false;
        }
        let is_updated = |&Mention { operand, .. }: &Mention| match operand.is_def() {
            true => operand.reads(),
            false => operand.tied_to().is_some(),
        };
        let place = state.place_for_input(head, reg);
        let source = state.recomputable_source(reg, state.liveness.slots.at_place(state.function, place).early());
        let Some(source) = source.filter(|_| !operands.iter().any(is_updated)) else {
            kept_reads.push((reg, value));
            return false;
        };
        let new = state.new_piece(self.original);
        state.function.constrain_class(new, state.function.class(reg));
        let copy = state.recompute(source, new, place);
        state.function.details_mut(copy).origin.debug_location = state.function.inst(head).origin().debug_location;
        state.liveness.slots.insert(state.function, copy);
        let reads: SmallVec<[_; 4]> = operands.into_iter().filter(|mention| mention.operand.is_use()).collect();
        reads.iter().for_each(|read| state.function.set_reg(read.inst, read.index, new));
        if let [read] = reads[..]
            && state.function.inst(source).reg(0).is_some_and(|result| result.reg == reg)
        {
            self.narrow_load(copy, new, read);
        }
        self.state.liveness.ensure(self.state.function, new);
        true
    }

    /// Makes a wide scalar load fetch only the part that its one reader wants.
    fn narrow_load(&mut self, load: InstId, reg: VirtReg, read: Mention) -> Option<()> {
        let (function, part) = (&mut *self.state.function, read.operand.sub);
        let is_wide = matches!(function.inst(load).opcode(), Opcode::S_LOAD_DWORDX8_IMM | Opcode::S_LOAD_DWORDX16_IMM);
        let opcode = match part.size_bits() {
            _ if !is_wide || part.is_none() || function.inst(read.inst).is_bundled() => return None,
            256 => Opcode::S_LOAD_DWORDX8_IMM,
            128 => Opcode::S_LOAD_DWORDX4_IMM,
            _ => return None,
        };
        let class = opcode.operands()[0].class(&function.subtarget)?.allocatable_subclass()?;
        let position = opcode.operand_index(OperandName::OFFSET)?;
        let (unit_bits, offsets) = function.subtarget.scalar_load_offsets();
        let offset = function.inst(load).imm(position)?.checked_add((part.offset_bits() / unit_bits).into());
        let offset = offset.filter(|offset| offsets.contains(offset))?;
        function.set_opcode(load, opcode);
        function.set_class(reg, class);
        function.set_operand(load, position, Operand::Imm(offset));
        function.set_sub(load, 0, SubIndex::NONE);
        function.set_sub(read.inst, read.index, SubIndex::NONE);
        let mut accesses = function.inst(load).memory().to_vec();
        for access in &mut accesses {
            (access.ty, access.alias, access.range) =
                (LowLevelType::scalar(part.size_bits()), Default::default(), None);
        }
        function.set_memory(load, &accesses);
        Some(())
    }

    /// The values that are read, and those that reach them by meeting or by a copy within the group.
    fn needed_values(&self, mut pending: Vec<(VirtReg, ValueId)>) -> Needed {
        let (state, slots, mut needed) = (&*self.state, &self.state.liveness.slots, Needed::default());
        while let Some((reg, value)) = pending.pop() {
            if !needed.insert((reg, value)) {
                continue;
            }
            let range = &state.interval(reg).main;
            let def = range.def(value);
            if def.is_base() {
                let predecessors = state.function.block(slots.block_at(def)).predecessors().iter();
                pending.extend(predecessors.filter_map(|&block| Some((reg, range.value_before(slots.end(block))?))));
            } else if let Some(copy) = slots.inst_at(def).filter(|inst| self.inner_copies.contains(inst))
                && let Some(source) = state.function.inst(copy).reg(1).and_then(|source| source.reg.virt())
            {
                pending.extend(state.interval(source).main.value_at(def.early()).map(|value| (source, value)));
            }
        }
        needed
    }

    fn give_up_def(&mut self, reg: VirtReg, def: Slot) {
        let Some(head) = self.state.mark_dead(reg, def) else { return };
        self.dead.push(head);
        // The other copies of a split's bundle write the same value.
        let others: Vec<_> = self.state.function.inst(head).bundle().skip(1).collect();
        if others.iter().all(|member| member.copy_operands().is_some_and(|(to, _)| to.reg == reg)) {
            for member in others.into_iter().map(|member| member.id).collect::<Vec<_>>() {
                self.state.function.mark_dead(member, reg.into(), false);
            }
        }
    }
}

impl super::State<'_> {
    /// Where to prepare `reg` for the bundle at `head`: just before it, but never among the terminators.
    pub(super) fn place_for_input(&self, head: InstId, reg: VirtReg) -> Place {
        let reader = self.function.inst(head);
        let terminators = reader.earlier().take_while(|inst| reader.is_terminator() && inst.is_terminator());
        Place::Before(terminators.take_while(|inst| !inst.modifies(reg)).last().map_or(head, |first| first.id))
    }
}

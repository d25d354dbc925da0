//! Making instructions, and putting them into blocks and taking them out.

use super::inst::{InstData, widen};
use super::mentions::{END, Link};
use super::{
    BlockId, Details, Function, Inst, InstFlags, InstId, MemOperand, Operand, Origin, Reg, RegFlags, RegOperand,
};
use crate::target::{Opcode, PhysReg};
use smallvec::SmallVec;

/// A gap between instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Before(InstId),
    End(BlockId),
}

/// An instruction to be made. The opcode's implicit operands, ties and early clobbers are added for it.
#[derive(Clone, Debug)]
pub struct NewInst {
    opcode: Opcode,
    details: Details,
    explicit: SmallVec<[Operand; 8]>,
    implicit: SmallVec<[Operand; 4]>,
    memory: Vec<MemOperand>,
}

impl NewInst {
    pub fn new(opcode: Opcode) -> NewInst {
        let (explicit, implicit) = Default::default();
        NewInst { opcode, details: Details::default(), explicit, implicit, memory: Vec::new() }
    }

    pub fn copy(to: RegOperand, from: RegOperand) -> NewInst {
        NewInst::new(Opcode::COPY).operand(to).operand(from)
    }

    /// An implicit operand goes after the opcode's own.
    pub fn operand(mut self, operand: impl Into<Operand>) -> NewInst {
        match operand.into() {
            operand if operand.is_implicit() => self.implicit.push(operand),
            operand => self.explicit.push(operand),
        }
        self
    }

    pub fn def(self, reg: impl Into<Reg>) -> NewInst {
        self.operand(RegOperand::def(reg))
    }

    pub fn read(self, reg: impl Into<Reg>) -> NewInst {
        self.operand(RegOperand::read(reg))
    }

    pub fn imm(self, value: i64) -> NewInst {
        self.operand(Operand::Imm(value))
    }

    pub fn memory(mut self, access: MemOperand) -> NewInst {
        self.memory.push(access);
        self
    }

    pub fn flags(mut self, flags: InstFlags) -> NewInst {
        self.details.flags |= flags;
        self
    }

    pub fn origin(mut self, origin: Origin) -> NewInst {
        self.details.origin = origin;
        self
    }
}

impl Function {
    /// The gap after an instruction, and after the rest of its bundle.
    pub fn after(&self, inst: InstId) -> Place {
        let last = self.inst(inst).bundle().last().unwrap_or(self.inst(inst));
        last.next().map_or(Place::End(last.block()), |next| Place::Before(next.id))
    }

    pub fn start_of(&self, block: BlockId) -> Place {
        self.blocks[block].first.map_or(Place::End(block), Place::Before)
    }

    /// The block as the user wrote it, such as `bb.3`.
    pub fn label(&self, block: BlockId) -> String {
        let written = &self.module.source()[self.block(block).span.range()];
        let number = written.strip_prefix("bb.").and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
        number.map_or_else(|| format!("bb.{}", block.index()), |number| format!("bb.{number}"))
    }

    /// Where new code at `place` counts as coming from: the next real instruction.
    pub fn origin_at(&self, place: Place) -> Origin {
        let Place::Before(next) = place else { return Origin::default() };
        let mut following = std::iter::successors(Some(self.inst(next)), |inst| inst.next());
        following.find(|inst| !inst.is_debug()).map(Inst::origin).unwrap_or_default()
    }

    pub fn before_terminators(&self, block: BlockId) -> Place {
        self.first_terminator(block).map_or(Place::End(block), |inst| Place::Before(inst.id))
    }

    pub fn block_at(&self, place: Place) -> BlockId {
        match place {
            Place::Before(inst) => self.inst(inst).block(),
            Place::End(block) => block,
        }
    }

    /// The instruction just before the gap, which may be inside a bundle.
    pub fn inst_before(&self, place: Place) -> Option<InstId> {
        match place {
            Place::Before(inst) => self.insts[inst].previous,
            Place::End(block) => self.blocks[block].last,
        }
    }

    /// Makes an instruction with exactly these operands, each with its position in the input or 0. It is in no block.
    #[inline]
    pub fn create_verbatim(&mut self, opcode: Opcode, details: Details, operands: &[(Operand, u32)]) -> InstId {
        let (inst, start) = (InstId::new(self.insts.len()), self.operands.len() as u32);
        self.operands.extend(operands.iter().map(|&(operand, _)| operand));
        self.links.extend(operands.iter().map(|&(_, position)| Link { previous: END, next: END, inst, position }));
        let operands = start..self.operands.len() as u32;
        self.insts.push(InstData { opcode, details, operands, memory: 0..0, block: None, previous: None, next: None })
    }

    /// Makes an instruction that is in no block.
    pub fn create(&mut self, new: NewInst) -> InstId {
        let implied = |regs: &'static [PhysReg], flags| {
            regs.iter().map(move |&reg| Operand::Reg(RegOperand::new(reg, flags | RegFlags::IMPLICIT)))
        };
        let operands = (new.explicit.iter().copied())
            .chain(implied(new.opcode.implicit_defs(), RegFlags::DEF))
            .chain(implied(new.opcode.implicit_uses(), RegFlags::empty()))
            .chain(new.implicit);
        let operands: SmallVec<[_; 12]> = operands.map(|operand| (untied(operand), 0)).collect();
        let inst = self.create_verbatim(new.opcode, new.details, &operands);
        (0..operands.len()).for_each(|index| self.apply_constraints(inst, index));
        self.set_memory(inst, &new.memory);
        inst
    }

    /// Makes a copy that is in no block and no bundle.
    pub fn duplicate(&mut self, original: InstId) -> InstId {
        let InstData { opcode, mut details, operands, memory, .. } = self.insts[original].clone();
        details.flags -= InstFlags::BUNDLED;
        details.debug_number = 0;
        let with_position = |place: usize| (self.operands[place], self.links[place].position);
        let operands: SmallVec<[_; 12]> = widen(&operands).map(with_position).collect();
        let inst = self.create_verbatim(opcode, details, &operands);
        self.insts[inst].memory = memory;
        inst
    }

    pub fn insert(&mut self, place: Place, new: NewInst) -> InstId {
        let inst = self.create(new);
        self.place(inst, place);
        inst
    }

    /// Puts an instruction that is in no block into one. In a gap inside a bundle, it joins the bundle.
    #[inline]
    pub fn place(&mut self, inst: InstId, place: Place) {
        if matches!(place, Place::Before(next) if self.inst(next).is_inside_bundle()) {
            self.insts[inst].details.flags |= InstFlags::BUNDLED;
        }
        self.attach(inst, place);
        self.insts[inst].operands.clone().for_each(|operand| self.link(operand));
    }

    /// Takes one instruction out of its block and its bundle. It can still be read, and be placed again.
    pub fn remove(&mut self, inst: InstId) {
        match self.inst(inst).flags() & InstFlags::BUNDLED {
            InstFlags::BUNDLED_WITH_PREVIOUS => self.set_bundled_with_previous(inst, false),
            InstFlags::BUNDLED_WITH_NEXT => {
                if let Some(next) = self.insts[inst].next {
                    self.set_bundled_with_previous(next, false);
                }
            }
            _ => self.insts[inst].details.flags -= InstFlags::BUNDLED,
        }
        self.detach(inst);
        self.insts[inst].operands.clone().for_each(|operand| self.unlink(operand));
    }

    /// Removes an instruction and the rest of its bundle.
    pub fn remove_bundle(&mut self, head: InstId) {
        let members: SmallVec<[_; 4]> = self.inst(head).bundle().map(|inst| inst.id).collect();
        members.into_iter().for_each(|inst| self.remove(inst));
    }

    /// Moves an instruction and the rest of its bundle. Its operands keep their turns in their registers' lists.
    pub fn move_to(&mut self, head: InstId, place: Place) {
        if place == Place::Before(head) {
            return;
        }
        let members: SmallVec<[_; 4]> = self.inst(head).bundle().map(|inst| inst.id).collect();
        for inst in members {
            self.detach(inst);
            self.attach(inst, place);
        }
    }

    /// Joins an instruction to the one before it, or parts them.
    pub fn set_bundled_with_previous(&mut self, inst: InstId, bundled: bool) {
        let Some(previous) = self.insts[inst].previous else { return };
        self.insts[inst].details.flags.set(InstFlags::BUNDLED_WITH_PREVIOUS, bundled);
        self.insts[previous].details.flags.set(InstFlags::BUNDLED_WITH_NEXT, bundled);
        self.note_change();
    }

    #[inline]
    fn attach(&mut self, inst: InstId, place: Place) {
        let (block, previous) = (self.block_at(place), self.inst_before(place));
        let next = if let Place::Before(next) = place { Some(next) } else { None };
        let data = &mut self.insts[inst];
        (data.block, data.previous, data.next) = (Some(block), previous, next);
        *previous.map_or(&mut self.blocks[block].first, |previous| &mut self.insts[previous].next) = Some(inst);
        *next.map_or(&mut self.blocks[block].last, |next| &mut self.insts[next].previous) = Some(inst);
        self.note_change();
    }

    fn detach(&mut self, inst: InstId) {
        let block = self.inst(inst).block();
        let data = &mut self.insts[inst];
        data.block = None;
        let (previous, next) = (data.previous.take(), data.next.take());
        *previous.map_or(&mut self.blocks[block].first, |previous| &mut self.insts[previous].next) = next;
        *next.map_or(&mut self.blocks[block].last, |next| &mut self.insts[next].previous) = previous;
        self.note_change();
    }
}

pub(super) fn untied(operand: Operand) -> Operand {
    operand.as_reg().map_or(operand, |operand| Operand::Reg(RegOperand { tie: 0, ..operand }))
}

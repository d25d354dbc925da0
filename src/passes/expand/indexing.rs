//! Reading and writing the element of a tuple that a register chooses.

use super::{Expanded, Expansion};
use crate::diagnostic::Diagnostic;
use crate::mir::{InstId, NewInst, Operand, RegFlags, RegOperand};
use crate::target::Opcode;

/// The bits of `S_SET_GPR_IDX_ON` that say which operand is indexed.
const INDEXES_SOURCE: i64 = 1;
const INDEXES_RESULT: i64 = 8;

impl Expansion<'_> {
    /// With the index in m0.
    pub(super) fn expand_relative_write(&mut self, opcode: Opcode) -> Expanded {
        self.write_element(opcode, 3)?;
        self.erase()
    }

    pub(super) fn expand_indexed_write(&mut self) -> Expanded {
        let on = self.start_indexing(self.operand(3), INDEXES_RESULT);
        let write = self.write_element(Opcode::V_MOV_B32_indirect_write, 4)?;
        self.finish_indexing(on, write)
    }

    pub(super) fn expand_indexed_read(&mut self) -> Expanded {
        let (first, tuple) = self.first_element_and_tuple(3)?;
        // llc drops this index's kill flag, and keeps that of a write.
        let is_undef = self.view().reg(2).is_some_and(RegOperand::is_undef);
        let index = RegOperand::read(self.physical(2)?).with_if(RegFlags::UNDEF, is_undef);
        let on = self.start_indexing(index.into(), INDEXES_SOURCE);
        let read = NewInst::new(Opcode::V_MOV_B32_indirect_read).def(self.physical(0)?).operand(first).operand(tuple);
        let read = self.emit(read);
        self.finish_indexing(on, read)
    }

    /// Operand `base` names the element that the index counts from.
    fn first_element_and_tuple(&self, base: usize) -> Result<(RegOperand, RegOperand), Diagnostic> {
        let (tuple, is_undef) = (self.physical(1)?, self.view().reg(1).is_some_and(RegOperand::is_undef));
        let first = RegOperand::read(self.part(tuple, self.operand(base).as_sub_index())?).with(RegFlags::UNDEF);
        Ok((first, RegOperand::read(tuple).implicit().with_if(RegFlags::UNDEF, is_undef)))
    }

    fn write_element(&mut self, opcode: Opcode, base: usize) -> Result<InstId, Diagnostic> {
        let (first, tuple) = self.first_element_and_tuple(base)?;
        let write = NewInst::new(opcode).operand(first).operand(self.operand(2));
        let write = self.emit(write.operand(RegOperand::def(tuple.reg).implicit()).operand(tuple));
        let count = self.function.inst(write).operands().len();
        self.function.tie(write, count - 2, count - 1);
        Ok(write)
    }

    fn start_indexing(&mut self, index: Operand, mode: i64) -> InstId {
        let on = self.emit(NewInst::new(Opcode::S_SET_GPR_IDX_ON).operand(index).imm(mode));
        self.function.set_flags(on, 3, RegFlags::UNDEF, true);
        on
    }

    fn finish_indexing(&mut self, on: InstId, access: InstId) -> Expanded {
        let off = self.emit(NewInst::new(Opcode::S_SET_GPR_IDX_OFF));
        self.bundle(&[on, access, off]);
        self.erase()
    }
}

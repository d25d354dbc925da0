//! The pseudo instructions that move 64 bits, which most processors do in two halves.

use super::moves::packed_move;
use super::{Expanded, Expansion};
use crate::diagnostic::Diagnostic;
use crate::mir::{InstId, NewInst, Operand, RegFlags, RegOperand};
use crate::target::{Feature, Generation, Opcode, OperandName, PhysReg, SELECT_FOR_HIGH, SELECT_FOR_LOW, ValueType};

/// `row_newbcast`, or `row_share` from gfx12 on: the only controls that 64-bit DPP has.
const ROW_BROADCASTS: std::ops::RangeInclusive<i64> = 0x150..=0x15f;

impl Expansion<'_> {
    pub(super) fn expand_vector_move(&mut self) -> Expanded {
        let (to, source) = (self.physical(0)?, self.operand(1));
        if to.is_agpr() {
            return self.move_halves(Opcode::V_ACCVGPR_WRITE_B32_e64);
        }
        let is_aligned = to.hardware_index() % 2 == 0;
        if self.has_64_bit_move() && is_aligned && source.as_imm().is_none_or(|value| self.fits_one_move(value)) {
            return self.turn_into(Opcode::V_MOV_B64_e32);
        }
        let can_pack = self.has(Feature::GFX90A_INSTS) && is_aligned;
        let packed = match source.as_imm().map(halves_of) {
            Some([low, high]) => {
                let is_splat = low == high && self.function.subtarget.is_inline_value(low, ValueType::Int32);
                is_splat.then(|| packed_move(to, Operand::Imm(low), SELECT_FOR_HIGH))
            }
            None => Some(self.physical(1)?)
                .filter(|from| !from.is_agpr())
                .map(|from| packed_move(to, self.source_part(1, from).into(), SELECT_FOR_LOW | SELECT_FOR_HIGH)),
        };
        let Some(packed) = packed.filter(|_| can_pack) else { return self.move_halves(Opcode::V_MOV_B32_e32) };
        let last = self.emit(packed);
        self.finish_move(last, to)
    }

    pub(super) fn expand_scalar_constant(&mut self) -> Expanded {
        match self.operand(1).as_imm().is_none_or(|value| self.fits_one_move(value)) {
            true => self.turn_into(Opcode::S_MOV_B64),
            false => self.move_halves(Opcode::S_MOV_B32),
        }
    }

    pub(super) fn expand_cross_lane_move(&mut self) -> Expanded {
        let known = |name| Opcode::named(name).expect("a known opcode");
        let control = self.view().named(OperandName::DPP_CTRL).and_then(Operand::as_imm);
        let has_controls = self.has(Feature::GFX90A_INSTS) || self.function.subtarget.generation >= Generation::Gfx12;
        let is_wide_control = has_controls && control.is_some_and(|control| ROW_BROADCASTS.contains(&control));
        if self.has_64_bit_move() && self.has(Feature::DPP_64BIT) && is_wide_control {
            return self.turn_into(known("V_MOV_B64_dpp"));
        }
        let (to, old, source) = (self.halves(self.physical(0)?)?, self.source_halves(1)?, self.source_halves(2)?);
        let unsigned = |half: Operand| half.as_imm().map_or(half, |value| Operand::Imm((value as u32).into()));
        for half in order_of_halves(to, source) {
            let new = NewInst::new(known("V_MOV_B32_dpp")).def(to[half]);
            let new = new.operand(unsigned(old[half])).operand(unsigned(source[half]));
            let controls = &self.view().operands()[3..self.view().explicit_count()];
            self.emit(controls.iter().copied().fold(new, NewInst::operand));
        }
        self.erase()
    }

    fn fits_one_move(&self, value: i64) -> bool {
        self.has(Feature::HAS_64_BIT_LITERALS)
            || u32::try_from(value).is_ok()
            || self.function.subtarget.is_inline_value(value, ValueType::Int64)
    }

    fn source_halves(&self, index: usize) -> Result<[Operand; 2], Diagnostic> {
        Ok(match self.operand(index) {
            Operand::Imm(value) => halves_of(value).map(Operand::Imm),
            _ => self.halves(self.physical(index)?)?.map(|half| self.source_part(index, half).into()),
        })
    }

    fn source_part(&self, index: usize, part: PhysReg) -> RegOperand {
        RegOperand::read(part).with_if(RegFlags::UNDEF, self.view().reg(index).is_some_and(RegOperand::is_undef))
    }

    fn move_halves(&mut self, opcode: Opcode) -> Expanded {
        let whole = self.physical(0)?;
        let (to, source) = (self.halves(whole)?, self.source_halves(1)?);
        let [_, last] = order_of_halves(to, source).map(|half| {
            let new = NewInst::new(opcode).def(to[half]).operand(source[half]);
            self.emit(new.operand(RegOperand::def(whole).implicit()))
        });
        self.finish_move(last, whole)
    }

    /// Where the coalescer recomputed an undefined lane, an implicit operand is that lane's only def.
    fn finish_move(&mut self, last: InstId, written: PhysReg) -> Expanded {
        let is_beyond = |def: &RegOperand| !def.is_dead() && def.reg.is_physical() && !def.reg.overlaps(written);
        for def in self.view().defs().filter(is_beyond).collect::<Vec<_>>() {
            self.function.add_operand(last, def);
        }
        self.erase()
    }
}

fn halves_of(value: i64) -> [i64; 2] {
    [value, value >> 32].map(|half| (half as i32).into())
}

/// The low half goes first, unless it would overwrite the source of the high one.
fn order_of_halves(to: [PhysReg; 2], source: [Operand; 2]) -> [usize; 2] {
    if source[1].as_reg().is_some_and(|high| high.reg == to[0]) { [1, 0] } else { [0, 1] }
}

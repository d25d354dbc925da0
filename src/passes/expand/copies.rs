//! `COPY`, `COPY_LANEMASK` and `SUBREG_TO_REG`: whether they move anything, and in which pieces.

use super::moves::Move;
use super::{Expanded, Expansion};
use crate::diagnostic::Diagnostic;
use crate::mir::{InstId, NewInst, Operand, RegFlags, RegOperand};
use crate::target::{Feature, LaneMask, Opcode, PhysReg, SubIndex};
use smallvec::SmallVec;

impl Expansion<'_> {
    pub(super) fn expand_copy(&mut self) -> Expanded {
        if self.is_idle_copy()? {
            return self.turn_into(Opcode::KILL);
        }
        let copy = self.move_of(1)?;
        if copy.to == copy.from {
            self.explain(|| format!("`${:?}` is copied to itself, so nothing is moved", copy.to));
            return if self.view().operands().len() > 2 { self.turn_into(Opcode::KILL) } else { self.erase() };
        }
        let last = self.copy_whole(copy)?;
        self.hand_on_implicit_operands(last, copy.to);
        self.erase()
    }

    pub(super) fn expand_masked_copy(&mut self) -> Expanded {
        let Operand::Lanes(lanes) = self.operand(2) else { return Err(self.error("expected a lane mask")) };
        if self.is_idle_copy()? {
            self.function.remove_operand(self.inst, 2);
            return self.turn_into(Opcode::KILL);
        }
        let copy = self.move_of(1)?;
        self.check_copy(copy)?;
        let pieces = if copy.to == copy.from { SmallVec::new() } else { self.pieces(copy, lanes) };
        let mut last = None;
        if self.state.held.lacks_before(self.function.inst(self.inst), pieces.iter().map(|piece| piece.from)) {
            last = Some(self.copy_tuple(copy, &pieces)?);
        } else {
            for piece in pieces {
                last = Some(self.emit_move(Move { kills: copy.kills, ..piece })?);
            }
        }
        self.explain(|| format!("only lanes {lanes:?} of `${:?}` are moved", copy.from));
        // A later read of a lane that was left out still needs a def.
        for dword in 0..copy.to.size_bits() / 32 {
            let index = SubIndex::of_dwords(dword, 1).filter(|index| !index.lanes().overlaps(lanes));
            if let Some(left) =
                index.and_then(|index| copy.to.part(index)).filter(|&left| !self.live_after().is_free(left))
            {
                let undefined = self.emit(NewInst::new(Opcode::IMPLICIT_DEF).def(left));
                last = last.or(Some(undefined));
            }
        }
        if self.view().operands().len() > 3 {
            let last = last.unwrap_or_else(|| self.emit(NewInst::new(Opcode::KILL).def(copy.to).read(copy.from)));
            self.hand_on_implicit_operands(last, copy.to);
        }
        self.erase()
    }

    pub(super) fn expand_subregister_copy(&mut self) -> Expanded {
        let (whole, from) = (self.physical(0)?, self.move_of(2)?);
        let to = self.part(whole, self.operand(3).as_sub_index())?;
        if self.view().all_defs_are_dead() || to == from.from || self.view().reg(2).is_some_and(RegOperand::is_undef) {
            self.function.remove_operand(self.inst, 3);
            self.function.remove_operand(self.inst, 1);
            return self.turn_into(Opcode::KILL);
        }
        let last = self.copy_whole(Move { to, ..from })?;
        self.function.mark_defined(last, whole.into());
        self.erase()
    }

    /// Whether nothing reads its result, or its source is undefined.
    fn is_idle_copy(&mut self) -> Result<bool, Diagnostic> {
        if self.view().is_bundled() {
            let error = self.error("`postrapseudos` cannot expand a bundle of copies");
            return Err(error.with_help("`virtregrewriter` orders the copies of a bundle and takes it apart"));
        }
        let is_idle = self.view().all_defs_are_dead() || self.view().reg(1).is_some_and(RegOperand::is_undef);
        if is_idle {
            self.explain(|| "the copy has no reader or no value, so nothing is moved".into());
        }
        Ok(is_idle)
    }

    fn move_of(&self, source: usize) -> Result<Move, Diagnostic> {
        let kills = self.view().reg(source).is_some_and(RegOperand::is_kill);
        Ok(Move { to: self.physical(0)?, from: self.physical(source)?, kills })
    }

    fn hand_on_implicit_operands(&mut self, last: InstId, written: PhysReg) {
        for index in self.view().explicit_count()..self.view().operands().len() {
            let mut operand = self.operand(index);
            if let Operand::Reg(operand) = &mut operand
                && operand.reg.overlaps(written)
            {
                operand.flags -= RegFlags::KILL;
            }
            self.function.add_operand(last, operand);
        }
    }

    /// Returns the last instruction.
    fn copy_whole(&mut self, copy: Move) -> Result<InstId, Diagnostic> {
        self.journal.count("copies expanded");
        self.check_copy(copy)?;
        if copy.to.size_bits() <= 32 || copy.from.size_bits() <= 32 {
            return self.emit_move(copy);
        }
        match &self.pieces(copy, LaneMask::ALL)[..] {
            [_] => self.emit_move(copy),
            pieces => self.copy_tuple(copy, pieces),
        }
    }

    /// Implicit operands keep the liveness of the two tuples whole, since some of their parts may be undefined.
    fn copy_tuple(&mut self, copy: Move, pieces: &[Move]) -> Result<InstId, Diagnostic> {
        self.explain(|| format!("`${:?}` is copied in {} moves", copy.from, pieces.len()));
        let overlaps = copy.to.overlaps(copy.from);
        let mut last = self.inst;
        for (position, &piece) in pieces.iter().enumerate() {
            let kills = copy.kills && !overlaps && position + 1 == pieces.len();
            let whole_def = (position == 0).then(|| RegOperand::def(copy.to).implicit());
            let whole_use = RegOperand::read(copy.from).implicit().with_if(RegFlags::KILL, kills);
            if self.needs_temporary(piece) {
                last = self.copy_to_accumulator(Move { kills, ..piece }, !overlaps, whole_def, Some(whole_use))?;
                continue;
            }
            let new = self.direct_move(piece);
            let def_comes_last = piece.to.is_sgpr() || self.is_packed_move(piece);
            let implicit = if def_comes_last { [Some(whole_use), whole_def] } else { [whole_def, Some(whole_use)] };
            last = self.emit(implicit.into_iter().flatten().fold(new, NewInst::operand));
        }
        Ok(last)
    }

    /// Moves of one or two dwords that cover `lanes`, in an order that reads each dword before it is overwritten.
    fn pieces(&self, copy: Move, lanes: LaneMask) -> SmallVec<[Move; 8]> {
        let dwords = copy.to.size_bits() / 32;
        let piece = |first: u32, count: u32| {
            let index = if count == dwords { SubIndex::NONE } else { SubIndex::of_dwords(first, count)? };
            Some(Move { to: copy.to.part(index)?, from: copy.from.part(index)?, kills: false })
        };
        let is_wanted = |dword: u32| dword < dwords && lanes.overlaps(LaneMask(3 << (2 * dword)));
        // llc moves an odd number of vector registers one by one.
        let takes_pairs =
            lanes != LaneMask::ALL || copy.to.is_sgpr() || dwords.is_multiple_of(2) && self.starts_pair(copy);
        let (mut pieces, mut dword) = (SmallVec::new(), 0);
        while dword < dwords {
            let pair = (takes_pairs && is_wanted(dword) && is_wanted(dword + 1)).then(|| piece(dword, 2)).flatten();
            let pair = pair.filter(|&pair| self.starts_pair(pair));
            pieces.extend(pair.or_else(|| piece(dword, 1).filter(|_| is_wanted(dword))));
            dword += if pair.is_some() { 2 } else { 1 };
        }
        if copy.to.hardware_index() > copy.from.hardware_index() {
            pieces.reverse();
        }
        pieces
    }

    /// Whether one instruction can move the first two dwords.
    fn starts_pair(&self, Move { to, from, .. }: Move) -> bool {
        let moves_vector_pairs = self.has(Feature::GFX90A_INSTS) || self.has_64_bit_move();
        let has_wide_move = to.is_sgpr() || moves_vector_pairs && to.is_vgpr() && !from.is_agpr();
        has_wide_move && to.hardware_index() % 2 == 0 && from.hardware_index() % 2 == 0
    }
}

//! The copies seen so far in a walk of one block, by the register units that they write and read.

use crate::mir::{Function, IdVec, Inst, InstId, Operand};
use crate::target::{PhysReg, RegUnit};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

crate::dense_id! {
    /// A copy, in the order of the walk.
    pub(super) CopyId, "copy"
}

pub(super) struct SeenCopy {
    pub inst: InstId,
    pub to: PhysReg,
    pub from: PhysReg,
    /// Whether it is to be removed, as far as the walk has seen.
    pub is_needless: bool,
    pub debug_readers: Vec<InstId>,
    /// In a backward walk, the instructions before it that read its source.
    pub source_readers: SmallVec<[InstId; 2]>,
    /// In a forward walk, no kill of its source is left between it and this instruction.
    pub unkilled_until: InstId,
}

#[derive(Default)]
struct UnitState {
    writer: Option<CopyId>,
    /// Whether the writer's destination and source still hold the same.
    is_valid: bool,
    last_reader: Option<CopyId>,
    copied_to: SmallVec<[PhysReg; 4]>,
}

#[derive(Default)]
pub(super) struct Table {
    pub copies: IdVec<CopyId, SeenCopy>,
    units: FxHashMap<RegUnit, UnitState>,
    /// Each register mask, and how many copies came before its latest call.
    calls: SmallVec<[(Operand, usize); 2]>,
}

impl Table {
    pub fn is_empty(&self) -> bool {
        self.units.is_empty()
    }

    /// Ends a walk, and returns its copies.
    pub fn finish(&mut self) -> IdVec<CopyId, SeenCopy> {
        self.units.clear();
        self.calls.clear();
        std::mem::take(&mut self.copies)
    }

    pub fn add(&mut self, inst: InstId, (to, from): (PhysReg, PhysReg), is_needless: bool) -> CopyId {
        let (debug_readers, source_readers) = Default::default();
        let id = self.copies.push(SeenCopy {
            inst,
            to,
            from,
            is_needless,
            debug_readers,
            source_readers,
            unkilled_until: inst,
        });
        for &unit in to.units() {
            self.units.insert(unit, UnitState { writer: Some(id), is_valid: true, ..UnitState::default() });
        }
        for &unit in from.units() {
            let state = self.units.entry(unit).or_default();
            state.last_reader = Some(id);
            if !state.copied_to.contains(&to) {
                state.copied_to.push(to);
            }
        }
        id
    }

    pub fn note_calls(&mut self, head: Inst) {
        for &mask in
            head.bundle().flat_map(Inst::operands).filter(|&&operand| head.function.preserved_by(operand).is_some())
        {
            self.calls.retain(|call| call.0 != mask);
            self.calls.push((mask, self.copies.len()));
        }
    }

    fn survives_calls(&self, function: &Function, id: CopyId) -> bool {
        let later = self.calls.iter().filter(|&&(_, copies_before)| copies_before > id.index());
        let SeenCopy { to, from, .. } = self.copies[id];
        later.filter_map(|&(mask, _)| function.preserved_by(mask)).all(|kept| kept.contains(to) && kept.contains(from))
    }

    pub fn writer(&self, unit: RegUnit) -> Option<CopyId> {
        self.units.get(&unit)?.writer
    }

    /// Keeps the copies that wrote any of `reg`, unless only `debug_reader` reads it.
    pub fn note_read(&mut self, reg: PhysReg, debug_reader: Option<InstId>) {
        for &unit in reg.units() {
            match (self.writer(unit), debug_reader) {
                (Some(copy), Some(reader)) => self.copies[copy].debug_readers.push(reader),
                (Some(copy), None) => self.copies[copy].is_needless = false,
                (None, _) => {}
            }
        }
    }

    fn valid_writer(&self, reg: PhysReg) -> Option<CopyId> {
        self.units.get(reg.units().first()?).filter(|state| state.is_valid)?.writer
    }

    /// The copy that wrote all of `reg`, if its source still holds the same.
    pub fn copy_into(&self, function: &Function, reg: PhysReg) -> Option<CopyId> {
        self.valid_writer(reg).filter(|&id| self.copies[id].to.contains(reg) && self.survives_calls(function, id))
    }

    /// The only copy that reads `unit`.
    pub fn reader(&self, unit: RegUnit) -> Option<CopyId> {
        match *self.units.get(&unit)?.copied_to {
            [to] => self.valid_writer(to),
            _ => None,
        }
    }

    /// The only copy that reads `reg`, if it reads just that.
    pub fn reader_of_whole(&self, reg: PhysReg) -> Option<CopyId> {
        self.reader(*reg.units().first()?).filter(|&id| self.copies[id].from == reg)
    }

    /// [`Table::reader_of_whole`], if no call has come between.
    pub fn copy_out_of(&self, function: &Function, reg: PhysReg) -> Option<CopyId> {
        self.reader_of_whole(reg).filter(|&id| self.survives_calls(function, id))
    }

    fn invalidate(&mut self, reg: PhysReg) {
        for unit in reg.units() {
            self.units.get_mut(unit).into_iter().for_each(|state| state.is_valid = false);
        }
    }

    /// A new value in `unit` parts it from its source and its destinations. Their other units remember their writers.
    pub fn overwrite_unit(&mut self, unit: RegUnit) {
        let Some(state) = self.units.remove(&unit) else { return };
        state.copied_to.iter().for_each(|&to| self.invalidate(to));
        let Some(&SeenCopy { to, from, .. }) = state.writer.map(|id| &self.copies[id]) else { return };
        self.invalidate(to);
        for unit in from.units() {
            let Some(source) = self.units.get_mut(unit) else { continue };
            source.copied_to.retain(|other| *other != to);
            if source.copied_to.is_empty() && source.writer.is_none() {
                self.units.remove(unit);
            }
        }
    }

    pub fn overwrite(&mut self, reg: PhysReg) {
        if !self.is_empty() {
            reg.units().iter().for_each(|&unit| self.overwrite_unit(unit));
        }
    }

    /// Forgets all of each copy that writes or reads any of `reg`.
    pub fn forget(&mut self, reg: PhysReg) {
        let states = reg.units().iter().take_while(|_| !self.is_empty()).filter_map(|unit| self.units.get(unit));
        let mut touched: SmallVec<[_; 8]> =
            states.flat_map(|state| [state.writer, state.last_reader]).flatten().collect();
        touched.dedup();
        for id in touched {
            let SeenCopy { to, from, .. } = self.copies[id];
            to.units().iter().chain(from.units()).for_each(|unit| drop(self.units.remove(unit)));
        }
    }
}

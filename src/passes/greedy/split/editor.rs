//! Cuts one live range into numbered pieces, and inserts the copies between them.
//!
//! Piece 0 is the remainder: it holds the value wherever no other piece was asked to.

use crate::analysis::{LiveInterval, LiveRange, Segment, Slot, SubRange, ValueId};
use crate::mir::{BlockId, Inst, InstFlags, InstId, NewInst, Place, RegFlags, RegOperand, VirtReg};
use crate::passes::greedy::State;
use crate::passes::greedy::edit::Edit;
use crate::target::{LaneMask, Opcode, SubIndex};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

pub const REMAINDER: usize = 0;

/// What to do about the copies into the remainder, which become stores if it is spilled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Leave them where they were asked for, so that no two pieces overlap.
    Disjoint,
    /// Merge those of one value.
    Fewest,
    /// Merge those of one value, unless the merged copy would run more often.
    FewestExecuted,
}

/// How one piece holds one value of the parent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holding {
    /// With one def, so it is live exactly where the parent's value is.
    Once(ValueId),
    /// With several defs, which may meet.
    Repeatedly,
    /// Its liveness has to be worked out from the reads.
    AsRead,
}

/// Which piece holds the value when. Touching spans of one piece are joined.
#[derive(Default)]
pub struct Owners(pub BTreeMap<Slot, (Slot, usize)>);

impl Owners {
    pub fn give(&mut self, start: Slot, mut end: Slot, piece: usize) {
        if start >= end {
            return;
        }
        if let Some(&(later_end, _)) = self.0.get(&end).filter(|later| later.1 == piece) {
            self.0.remove(&end);
            end = later_end;
        }
        match self.0.range_mut(..start).next_back() {
            Some((_, earlier)) if *earlier == (start, piece) => earlier.0 = end,
            _ => drop(self.0.insert(start, (end, piece))),
        }
    }

    pub fn at(&self, slot: Slot) -> usize {
        self.0.range(..=slot).next_back().filter(|(_, (end, _))| slot < *end).map_or(REMAINDER, |(_, span)| span.1)
    }
}

pub struct Editor<'s, 'a> {
    pub state: &'s mut State<'a>,
    pub edit: Edit,
    pub mode: Mode,
    pub parent: LiveInterval,
    pub pieces: Vec<LiveInterval>,
    pub owners: Owners,
    pub holdings: FxHashMap<(usize, ValueId), Holding>,
    /// For each value of the parent, whether some piece computes it anew.
    pub is_recomputed: Vec<bool>,
}

impl<'s, 'a> Editor<'s, 'a> {
    pub fn new(state: &'s mut State<'a>, reg: VirtReg, mode: Mode) -> Editor<'s, 'a> {
        let (edit, parent) = (Edit::begin(state, reg), state.interval(reg).clone());
        let (is_recomputed, (pieces, owners, holdings)) = (vec![false; parent.main.defs.len()], Default::default());
        let mut editor = Editor { state, edit, mode, parent, pieces, owners, holdings, is_recomputed };
        editor.open();
        editor
    }

    /// Adds a piece that holds nothing yet.
    pub fn open(&mut self) -> usize {
        self.state.new_piece(self.edit.parent);
        let empty = |subrange: &SubRange| SubRange { lanes: subrange.lanes, range: LiveRange::default() };
        self.pieces.push(LiveInterval {
            main: LiveRange::default(),
            subranges: self.parent.subranges.iter().rev().map(empty).collect(),
            weight: if self.parent.weight == f32::INFINITY { f32::INFINITY } else { 0.0 },
        });
        self.pieces.len() - 1
    }

    pub fn last_slot(&self, block: BlockId) -> Slot {
        self.state.last_slot(block, &self.parent.main)
    }

    /// Copies into `piece` before the instruction at `slot`. Returns where the piece begins.
    pub fn enter_before(&mut self, piece: usize, slot: Slot) -> Slot {
        let slot = slot.base();
        self.copy_if_live(piece, slot, self.place_before(slot)).unwrap_or(slot)
    }

    pub fn enter_after(&mut self, piece: usize, slot: Slot) -> Slot {
        let slot = slot.dead();
        self.copy_if_live(piece, slot, self.place_after(slot)).unwrap_or(slot)
    }

    /// Copies into `piece` as late in the block as possible, and lets it hold the value from there.
    pub fn enter_at_end(&mut self, piece: usize, block: BlockId) -> Slot {
        let end = self.state.liveness.slots.end(block);
        let last = self.state.liveness.slots.previous_moment(end);
        if !self.parent.main.is_live_at(last) {
            return end;
        }
        let place = self.state.last_place(block, &self.parent.main);
        let start = self.copy_if_live(piece, last.min(self.last_slot(block)), place).unwrap_or(end);
        self.owners.give(start, end, piece);
        start
    }

    /// Copies back into the remainder before the instruction at `slot`. Returns where the other piece can end.
    pub fn leave_before(&mut self, slot: Slot) -> Slot {
        let slot = slot.base();
        self.copy_if_live(REMAINDER, slot, self.place_before(slot)).unwrap_or(slot.early())
    }

    pub fn leave_after(&mut self, slot: Slot) -> Slot {
        let Some(value) = self.parent.main.value_at(slot.dead()) else {
            return self.state.liveness.slots.next_moment(slot.dead());
        };
        let only_reads = !self.parent.main.def(value).is_same_inst(slot)
            && self.inst_at(slot).is_some_and(|inst| inst.reads_virtual(self.edit.parent));
        if self.mode == Mode::Disjoint || !only_reads {
            return self.copy_into(REMAINDER, value, slot.dead(), self.place_after(slot));
        }
        // A copy above the instruction does as well, and lets the other piece end sooner.
        self.work_out_from_reads(REMAINDER, value);
        let copy = self.copy_into(REMAINDER, value, slot, self.place_before(slot));
        let lacking = self.lanes_to_copy(slot.base()) & !self.lanes_to_copy(slot);
        self.state.short_copies.note(self.state.original(self.edit.parent), (copy, slot), lacking);
        slot
    }

    /// Lets `piece` hold the value only until a copy back, as early in the block as possible.
    pub fn leave_at_top(&mut self, piece: usize, block: BlockId) {
        let start = self.state.liveness.slots.start(block);
        if let Some(end) = self.copy_if_live(REMAINDER, start, self.state.first_place(block, self.edit.parent)) {
            self.owners.give(start, end, piece);
        }
    }

    /// Lets `piece` serve the reads up to `end` although the remainder already has the value, as terminators need.
    pub fn overlap(&mut self, piece: usize, start: Slot, end: Slot) {
        if let Some(value) = self.parent.main.value_at(start) {
            self.work_out_from_reads(REMAINDER, value);
        }
        let is_tied = |def: RegOperand| def.reg == self.edit.parent && def.tied_to().is_some();
        if !self.inst_at(end).is_some_and(|inst| inst.defs().any(is_tied)) {
            self.owners.give(start, end, piece);
        }
    }

    pub fn inst_at(&self, slot: Slot) -> Option<Inst<'_>> {
        self.state.liveness.slots.inst_at(slot).map(|inst| self.state.function.inst(inst))
    }

    fn place_before(&self, slot: Slot) -> Place {
        self.inst_at(slot).map_or_else(|| self.place_after(slot), |inst| Place::Before(inst.id))
    }

    /// The instruction at `slot` may have been deleted.
    fn place_after(&self, slot: Slot) -> Place {
        let (function, slots) = (&*self.state.function, &self.state.liveness.slots);
        slots.inst_up_to(slot).map_or(function.start_of(slots.block_at(slot)), |inst| function.after(inst))
    }

    fn copy_if_live(&mut self, piece: usize, slot: Slot, place: Place) -> Option<Slot> {
        let value = self.parent.main.value_at(slot)?;
        Some(self.copy_into(piece, value, slot, place))
    }

    /// Gives `piece` the parent's `value`, as it is at `slot`, by a copy or by computing it anew. Returns the def.
    pub fn copy_into(&mut self, piece: usize, value: ValueId, slot: Slot, place: Place) -> Slot {
        let (target, place) = (self.edit.nth(piece), self.state.below_exec_restore(place, self.edit.parent));
        let (whole, lanes) = (self.state.function.lanes(target), self.lanes_to_copy(slot));
        let mut copied = LaneMask::NONE;
        let inst = if let Some(source) = self.cheap_source(slot) {
            self.is_recomputed[value.index()] = true;
            self.state.recompute(source, target, place)
        } else if lanes.is_empty() {
            self.state.function.insert(place, NewInst::new(Opcode::IMPLICIT_DEF).def(target))
        } else {
            copied = lanes;
            self.insert_copies(target, lanes, place)
        };
        // What is to be avoided may end at a deleted instruction, so the remainder starts early and the others late.
        let (function, slots) = (&*self.state.function, &mut self.state.liveness.slots);
        let def =
            if piece == REMAINDER { slots.insert(function, inst) } else { slots.insert_late(function, inst) }.reg();
        if copied.any() && copied != whole {
            let interval = &mut self.pieces[piece];
            for position in interval.refine(copied, (target, SubIndex::NONE), (function, slots)) {
                interval.subranges[position].range.add_dead_def(def);
            }
        }
        let written = function.inst(inst).defs().filter(|result| result.reg == target);
        let written = written.fold(LaneMask::NONE, |lanes, result| lanes | result.sub.lanes());
        // Every lane that is written needs a range, or another register could be given its place.
        let interval = &mut self.pieces[piece];
        let untracked = interval.subranges.iter().fold(written & whole, |lanes, subrange| lanes & !subrange.lanes);
        if interval.has_subranges() && untracked.any() {
            interval.add_subrange(untracked, LiveRange::default());
        }
        self.define(piece, value, def, written);
        def
    }

    /// All that the original has live, since any piece may be stored to the slot that they share.
    fn lanes_to_copy(&self, slot: Slot) -> LaneMask {
        let whole = self.state.function.lanes(self.edit.parent);
        let original = self.state.interval(self.state.original(self.edit.parent));
        if original.has_subranges() && self.parent.has_subranges() { original.lanes_at(slot, whole) } else { whole }
    }

    /// The parent's computation, if repeating it costs no more than a copy and narrows no class.
    fn cheap_source(&self, slot: Slot) -> Option<InstId> {
        let (state, parent) = (&*self.state, self.edit.parent);
        let source = state.function.inst(state.recomputable_source(parent, slot)?);
        let narrows = || {
            let (user, needed) = (self.inst_at(slot)?, source.required_class(0)?);
            let widest = state.function.subtarget.widest_legal_class(state.function.class(parent));
            let allowed = state.class_allowed_by(user.id, source.reg(0)?.reg.virt()?, widest)?;
            Some(allowed != needed && allowed.includes(needed))
        };
        (source.is_cheap_as_move() && narrows() != Some(true)).then_some(source.id)
    }

    /// One copy, or a bundle of copies of parts. Returns the first.
    fn insert_copies(&mut self, target: VirtReg, lanes: LaneMask, place: Place) -> InstId {
        let (function, source) = (&mut *self.state.function, self.edit.parent);
        let opcode = if function.virt_reg(source).is_whole_wave { Opcode::WWM_COPY } else { Opcode::COPY };
        let parts = (lanes != function.lanes(source)).then(|| function.class(source).covering_indices(lanes));
        let parts = parts.flatten().unwrap_or_else(|| smallvec::smallvec![SubIndex::NONE]);
        let mut insert = |sub: SubIndex, flags: RegFlags| {
            let to = RegOperand::def(target).part(sub).with_if(flags, sub.is_some());
            let copy = NewInst::new(opcode).operand(to).operand(RegOperand::read(source).part(sub));
            let copy = function.insert(place, copy.flags(InstFlags::LIVE_RANGE_SPLIT));
            if flags == RegFlags::INTERNAL {
                function.set_bundled_with_previous(copy, true);
            }
            copy
        };
        let first = insert(parts[0], RegFlags::UNDEF);
        for &sub in &parts[1..] {
            insert(sub, RegFlags::INTERNAL);
        }
        self.state.journal.count("split copies inserted");
        first
    }

    /// Records that `piece` gets the parent's `value` at `def`, in the given lanes.
    pub fn define(&mut self, piece: usize, value: ValueId, def: Slot, lanes: LaneMask) {
        let interval = &mut self.pieces[piece];
        let new = interval.main.new_value(def);
        if interval.has_subranges() {
            for subrange in interval.subranges.iter_mut().filter(|subrange| subrange.lanes.overlaps(lanes)) {
                subrange.range.add_dead_def(def);
            }
            self.holdings.insert((piece, value), Holding::AsRead);
            return;
        }
        let holding = self.holdings.entry((piece, value)).or_insert(Holding::Once(new));
        match *holding {
            Holding::Once(only) if only == new => return,
            Holding::Once(earlier) => {
                start_unread(&mut interval.main, earlier);
                *holding = Holding::Repeatedly;
            }
            _ => {}
        }
        start_unread(&mut interval.main, new);
    }

    pub fn work_out_from_reads(&mut self, piece: usize, value: ValueId) {
        if let Some(Holding::Once(only)) = self.holdings.insert((piece, value), Holding::AsRead) {
            start_unread(&mut self.pieces[piece].main, only);
        }
    }
}

fn start_unread(range: &mut LiveRange, value: ValueId) {
    let start = range.def(value);
    range.add_segment(Segment { start, end: start.dead(), value });
}

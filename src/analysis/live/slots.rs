//! The order of a function's slots, and what stands at each.

use super::Slot;
use super::slot::Lease;
use crate::mir::{BlockId, Function, IdVec, Inst, InstId, Place};

struct Entry {
    previous: Option<Slot>,
    next: Option<Slot>,
    inst: Option<InstId>,
    /// A boundary belongs to the block that it starts, and the last one to the last block.
    block: BlockId,
}

/// A bundle has one slot, and a debug instruction none. The slot of a removed instruction stays in the order.
#[derive(Default)]
pub struct Slots {
    lease: Lease,
    entries: Vec<Entry>,
    of_inst: IdVec<InstId, Option<Slot>>,
    bounds: IdVec<BlockId, Option<(Slot, Slot)>>,
    last: Option<Slot>,
}

impl Slots {
    pub fn compute(function: &Function) -> Slots {
        let mut slots = Slots {
            entries: Vec::with_capacity(function.inst_count() + function.block_count() + 1),
            of_inst: IdVec::filled(function.inst_count(), None),
            bounds: IdVec::filled(function.block_count(), None),
            ..Slots::default()
        };
        let Some(entry) = function.entry() else { return slots };
        let mut start = slots.append(None, entry);
        for block in function.blocks() {
            let mut bundle_slot = None;
            for inst in function.insts(block) {
                if !inst.is_inside_bundle() {
                    bundle_slot = (!inst.is_debug_or_probe()).then(|| slots.append(Some(inst.id), block));
                }
                slots.of_inst[inst.id] = bundle_slot;
            }
            let end = slots.append(None, function.block(block).next_in_layout().unwrap_or(block));
            slots.bounds[block] = Some((start, end));
            start = end;
        }
        slots
    }

    #[inline]
    fn append(&mut self, inst: Option<InstId>, block: BlockId) -> Slot {
        let slot = self.lease.new_entry(self.entries.len() as u32 * Slot::SPACING);
        if let Some(last) = self.entries.last_mut() {
            last.next = Some(slot);
        }
        self.entries.push(Entry { previous: self.last.replace(slot), next: None, inst, block });
        slot
    }

    #[inline]
    fn entry(&self, slot: Slot) -> &Entry {
        &self.entries[slot.rank()]
    }

    /// The base slot of an instruction, or of its bundle.
    #[inline]
    pub fn of(&self, inst: InstId) -> Slot {
        self.find(inst).expect("the instruction has a slot")
    }

    #[inline]
    pub fn find(&self, inst: InstId) -> Option<Slot> {
        self.of_inst.get(inst).copied().flatten()
    }

    /// The instruction, or the first of the bundle, at any of its moments.
    #[inline]
    pub fn inst_at(&self, slot: Slot) -> Option<InstId> {
        self.entry(slot).inst
    }

    /// The instruction at `slot` or, if there is none, the nearest one before it in its block.
    pub fn inst_up_to(&self, slot: Slot) -> Option<InstId> {
        let start = self.start(self.block_at(slot));
        let earlier = std::iter::successors(Some(slot.base()), |&slot| self.previous_entry(slot));
        earlier.take_while(|&slot| slot != start).find_map(|slot| self.inst_at(slot))
    }

    /// At a boundary, the block that starts there.
    #[inline]
    pub fn block_at(&self, slot: Slot) -> BlockId {
        self.entry(slot).block
    }

    /// The block of a segment that ends at `slot`: at a boundary, the block that ends there.
    #[inline]
    pub fn block_ending_at(&self, slot: Slot) -> BlockId {
        self.block_at(self.previous_moment(slot))
    }

    /// A block's start, and its end, which is the start of the next.
    #[inline]
    pub fn bounds(&self, block: BlockId) -> (Slot, Slot) {
        self.bounds[block].expect("the block has slots")
    }

    #[inline]
    pub fn start(&self, block: BlockId) -> Slot {
        self.bounds(block).0
    }

    #[inline]
    pub fn end(&self, block: BlockId) -> Slot {
        self.bounds(block).1
    }

    /// The end of the last block.
    pub fn last(&self) -> Option<Slot> {
        self.last
    }

    /// The base of the entry before, which may have no instruction.
    pub fn previous_entry(&self, slot: Slot) -> Option<Slot> {
        self.entry(slot).previous
    }

    /// The base of the entry after, which may have no instruction.
    pub fn next_entry(&self, slot: Slot) -> Option<Slot> {
        self.entry(slot).next
    }

    /// The first slot has none and gives itself.
    #[inline]
    pub fn previous_moment(&self, slot: Slot) -> Slot {
        slot.stepped(-1).or_else(|| self.previous_entry(slot).map(Slot::dead)).unwrap_or(slot)
    }

    /// The last slot has none and gives itself.
    pub fn next_moment(&self, slot: Slot) -> Slot {
        slot.stepped(1).or_else(|| self.next_entry(slot)).unwrap_or(slot)
    }

    /// The slot of the nearest earlier instruction that has one, or the block's start.
    pub fn before(&self, inst: Inst) -> Slot {
        inst.bundle_head().earlier().find_map(|earlier| self.find(earlier.id)).unwrap_or(self.start(inst.block()))
    }

    /// The slot of the nearest later instruction that has one, or the block's end.
    pub fn after(&self, inst: Inst) -> Slot {
        self.at_place(inst.function, inst.function.after(inst.id))
    }

    /// The slot of the first instruction from `place` on that has one, or the block's end.
    pub fn at_place(&self, function: &Function, place: Place) -> Slot {
        let first = if let Place::Before(inst) = place { Some(function.inst(inst)) } else { None };
        let found = std::iter::successors(first, |inst| inst.next()).find_map(|inst| self.find(inst.id));
        found.unwrap_or(self.end(function.block_at(place)))
    }

    /// Gives a slot to an instruction, or the first of a bundle, that was just placed: right after the slot before it.
    pub fn insert(&mut self, function: &Function, inst: InstId) -> Slot {
        let inst = function.inst(inst);
        self.insert_after(self.before(inst), inst)
    }

    /// Like [`Slots::insert`], but after any slots of removed instructions there.
    pub fn insert_late(&mut self, function: &Function, inst: InstId) -> Slot {
        let inst = function.inst(inst);
        self.insert_after(self.previous_moment(self.after(inst)).base(), inst)
    }

    fn insert_after(&mut self, previous: Slot, inst: Inst) -> Slot {
        let slot = self.insert_vacant(previous);
        self.assign(inst, slot);
        slot
    }

    /// Whether it is neither a block's boundary nor an instruction's, as after that instruction was removed.
    pub fn is_vacant(&self, slot: Slot) -> bool {
        let (start, end) = self.bounds(self.block_at(slot));
        self.inst_at(slot).is_none() && slot.base() != start && slot.base() != end
    }

    /// Adds an entry with no instruction.
    pub fn insert_vacant(&mut self, previous: Slot) -> Slot {
        let next = self.next_entry(previous).expect("a block's end follows each of its slots");
        let gap = ((next.number() - previous.number()) / 2) & !3;
        let slot = self.lease.new_entry(previous.number() + gap);
        self.entries.push(Entry {
            previous: Some(previous),
            next: Some(next),
            inst: None,
            block: self.block_at(previous),
        });
        self.entries[previous.rank()].next = Some(slot);
        self.entries[next.rank()].previous = Some(slot);
        if gap == 0 {
            self.spread_from(slot);
        }
        slot
    }

    /// Renumbers at half the first spacing, until the old numbers are ahead again.
    fn spread_from(&mut self, first: Slot) {
        let mut number = first.number();
        let mut next = Some(first);
        while let Some(slot) = next.filter(|slot| slot.number() <= number) {
            number += Slot::SPACING / 2;
            slot.renumber(number);
            next = self.next_entry(slot);
        }
    }

    /// Puts an instruction and the rest of its bundle at a slot. Call it again after adding to the bundle.
    pub fn assign(&mut self, head: Inst, slot: Slot) {
        self.entries[slot.rank()].inst = Some(head.id);
        head.bundle().for_each(|member| *self.of_inst.grown_to(member.id) = Some(slot.base()));
    }

    /// Hands the slot of `old` to `new`.
    pub fn replace(&mut self, old: InstId, new: Inst) -> Slot {
        let slot = self.of(old);
        self.of_inst[old] = None;
        self.assign(new, slot);
        slot
    }

    /// Takes the slot from one instruction, before it is removed or moved. The rest of its bundle keeps it.
    pub fn release(&mut self, inst: Inst) {
        let Some(slot) = self.of_inst.grown_to(inst.id).take() else { return };
        if self.inst_at(slot) == Some(inst.id) {
            self.entries[slot.rank()].inst = inst.bundle().nth(1).map(|next| next.id);
        }
    }

    /// Takes the slot from an instruction and the rest of its bundle.
    pub fn release_bundle(&mut self, head: Inst) {
        head.bundle().for_each(|member| self.release(member));
    }

    /// Removes one instruction from the function.
    pub fn erase(&mut self, function: &mut Function, inst: InstId) {
        self.release(function.inst(inst));
        function.remove(inst);
    }

    /// Restores the first spacing. Slots of removed instructions count too.
    pub fn respace(&mut self) {
        let last_first = std::iter::successors(self.last, |&slot| self.previous_entry(slot));
        let positions = (0..self.entries.len() as u32).rev();
        last_first.zip(positions).for_each(|(slot, position)| slot.renumber(position * Slot::SPACING));
    }
}

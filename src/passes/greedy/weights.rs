//! What it would cost to spill each register, and which registers it is copied to or from.
//!
//! Sums are in `f32` and in the order of the operand list, as in llc: ties between weights decide evictions.

use super::State;
use crate::analysis::{LiveRange, Slot, ValueId};
use crate::mir::{CallingConvention, Function, Inst, InstId, Reg, RegOperand, VirtReg};
use crate::target::{Feature, PhysReg, RegMask};
use smallvec::SmallVec;

/// A weight is a density of accesses. The constant keeps short ranges from depending on chance gaps between slots.
pub fn density(accesses: f32, size: u32) -> f32 {
    accesses / (size + 25 * Slot::SPACING) as f32
}

/// Each register at the other end of a copy, with the weight of those copies.
type Partners = SmallVec<[(Reg, f32); 4]>;

impl State<'_> {
    /// Sets a register's weight and hints.
    pub fn weigh(&mut self, reg: VirtReg) {
        let is_spillable = self.is_spillable(reg) && self.is_spillable(self.original(reg));
        let (mut total, partners) = self.sum_accesses(reg, is_spillable);
        if !partners.is_empty() {
            self.rank_hints(reg, partners);
            total *= 1.01;
        }
        let range = &self.interval(reg).main;
        self.liveness.intervals[reg].weight = if !is_spillable || self.has_no_room_to_spill(range) {
            f32::INFINITY
        } else if self.is_in_round(reg) && self.can_be_recomputed(reg) {
            density(total * 0.5, range.size())
        } else {
            density(total, range.size())
        };
        // The matrix holds a copy of the weight.
        if let Some(physical) = self.unassign(reg) {
            self.assign(reg, physical);
        }
    }

    fn sum_accesses(&mut self, reg: VirtReg, is_spillable: bool) -> (f32, Partners) {
        let (mut total, mut partners) = (0.0, Partners::new());
        self.weighed.0 += 1;
        for mention in self.function.mentions(reg) {
            let inst = self.function.inst(mention.inst);
            let is_repeat = std::mem::replace(self.weighed.1.grown_to(inst.id), self.weighed.0) == self.weighed.0;
            let copy = inst.copy_operands();
            let is_identity = copy.is_some_and(|(to, from)| (to.reg, to.sub) == (from.reg, from.sub));
            if is_repeat || is_identity || inst.is_implicit_def() {
                continue;
            }
            // Defs lead the list, so an instruction that writes the register is first met by a def.
            let weight = if is_spillable { self.access_weight(reg, inst, mention.operand) } else { 1.0 };
            total += weight;
            if let Some(partner) = copy.and_then(|copy| copy_partner(self.function, reg, copy)) {
                match partners.iter_mut().find(|(known, _)| *known == partner) {
                    Some((_, sum)) => *sum += weight,
                    None => partners.push((partner, weight)),
                }
            }
        }
        (total, partners)
    }

    fn access_weight(&self, reg: VirtReg, inst: Inst, first: RegOperand) -> f32 {
        let (block, writes) = (inst.block(), first.is_def());
        let reads = first.is_use() && !first.is_undef() || inst.reads_virtual(reg);
        let weight = (f64::from(u8::from(reads) + u8::from(writes)) * self.frequencies.relative(block)) as f32;
        let looks_like_loop_counter = writes
            && self.loops.innermost(block).is_some_and(|id| self.loops.is_exiting(self.function, id, block))
            && self.interval(reg).main.segment_before(self.liveness.slots.end(block)).is_some();
        if looks_like_loop_counter { weight * 3.0 } else { weight }
    }

    /// Physical registers come first, then the heavier, then those that need no saving.
    fn rank_hints(&mut self, reg: VirtReg, mut partners: Partners) {
        let is_saved = |reg: Reg| reg.phys().is_some_and(|reg| is_preserved_for_callers(self.function, reg));
        partners.sort_by(|&(first, first_weight), &(second, second_weight)| {
            (first.is_virtual().cmp(&second.is_virtual()))
                .then(second_weight.total_cmp(&first_weight))
                .then_with(|| (is_saved(first), first).cmp(&(is_saved(second), second)))
        });
        self.hints.set(self.function, reg, partners.iter().map(|&(partner, _)| partner));
    }

    /// Whether no instruction lies inside any segment, so that spilling would free nothing.
    fn has_no_room_to_spill(&self, range: &LiveRange) -> bool {
        let slots = &self.liveness.slots;
        let spans_an_instruction = range.segments.iter().any(|segment| {
            let later = std::iter::successors(slots.next_entry(segment.start), |&slot| slots.next_entry(slot));
            later.take_while(|slot| slot.is_earlier_inst(segment.end)).any(|slot| slots.inst_at(slot).is_some())
        });
        !spans_an_instruction && self.liveness.masks_across(range).next().is_none()
    }

    /// Whether each of its reads could have the value computed anew instead of reloaded.
    fn can_be_recomputed(&self, reg: VirtReg) -> bool {
        let range = &self.interval(reg).main;
        let mut sources = SmallVec::<[Option<InstId>; 4]>::from_elem(None, range.defs.len());
        // As in llc, the search for each value goes on from the register where the last one ended.
        let mut holder = reg;
        for (value, def) in range.values() {
            sources[value.index()] = self.computation_behind_copies(&mut holder, def);
            if sources[value.index()].is_none_or(|source| !self.function.inst(source).is_rematerializable()) {
                return false;
            }
        }
        self.function.mentions(reg).filter(|mention| mention.operand.reads()).all(|read| {
            let slot = self.liveness.slots.of(read.inst);
            let source = range.value_at(slot).and_then(|value: ValueId| sources[value.index()]);
            source.is_none_or(|source| self.liveness.are_inputs_available(self.function, source, slot))
        })
    }

    /// The instruction at `def` or, if that is a copy between pieces of one register, where its value comes from.
    fn computation_behind_copies(&self, holder: &mut VirtReg, mut def: Slot) -> Option<InstId> {
        let original = self.original(*holder);
        loop {
            let inst = self.function.inst(self.liveness.slots.inst_at(def)?);
            let Some((to, from)) = whole_copy(inst) else { return Some(inst.id) };
            *holder = from.reg.virt().filter(|&source| to.reg == *holder && self.original(source) == original)?;
            let source = &self.interval(*holder).main;
            def = source.def(source.query(def).value_in?);
        }
    }
}

/// The destination and source of a `COPY` or `WWM_COPY` that has no subregister index.
pub fn whole_copy(inst: Inst) -> Option<(RegOperand, RegOperand)> {
    inst.copy_operands().filter(|(to, from)| to.sub.is_none() && from.sub.is_none())
}

/// The register whose place `reg` would have to share for a copy to vanish.
fn copy_partner(function: &Function, reg: VirtReg, (to, from): (RegOperand, RegOperand)) -> Option<Reg> {
    let (ours, theirs) = if to.reg == reg { (to, from) } else { (from, to) };
    if theirs.reg.is_virtual() {
        return (ours.sub == theirs.sub).then_some(theirs.reg);
    }
    let (class, copied) = (function.class(reg), theirs.reg.phys()?.part(theirs.sub)?);
    let whole = match ours.sub {
        _ if class.contains(copied) => copied,
        sub if sub.is_some() => copied.super_in(sub, class)?,
        _ => return None,
    };
    function.is_allocatable(whole).then_some(whole.into())
}

fn is_preserved_for_callers(function: &Function, reg: PhysReg) -> bool {
    use CallingConvention::*;
    let mask = match (function.header.calling_convention, function.subtarget.has(Feature::GFX90A_INSTS)) {
        (C | Fast | Cold, false) => "csr_amdgpu",
        (C | Fast | Cold, true) => "csr_amdgpu_gfx90ainsts",
        (Gfx | GfxWholeWave, false) => "csr_amdgpu_si_gfx",
        (Gfx | GfxWholeWave, true) => "csr_amdgpu_si_gfx_gfx90ainsts",
        (Chain | ChainPreserve, _) => "amdgpu_allvgprs",
        _ => return false,
    };
    RegMask::named(mask).is_some_and(|mask| mask.preserved().contains(reg))
}

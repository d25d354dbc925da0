//! Replaces a copy that cannot be joined with the cheap instruction that made its source.

use super::Coalescer;
use super::merge::Aftermath;
use super::pair::{Pair, moved_parts};
use crate::mir::{Inst, InstId, Reg, RegFlags, RegOperand, VirtReg};
use crate::target::{PhysReg, RegClass, SubIndex};
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recomputation {
    Done,
    /// Joining that copy may expose the real def.
    SourceIsCopy,
    Impossible,
}

/// Where the new instruction writes what the old one wrote to the whole source register.
#[derive(Clone, Copy)]
enum Target {
    Physical(PhysReg),
    /// `reg` gets `class`; its own operands move to `own_place`, and the new def names `written`.
    Virtual {
        reg: VirtReg,
        class: RegClass,
        own_place: SubIndex,
        written: SubIndex,
    },
}

impl Coalescer<'_> {
    pub(super) fn recompute_source(&mut self, copy: InstId, pair: Pair) -> Recomputation {
        let source = moved_parts(self.function.inst(copy)).and_then(|(_, from)| from.0.virt());
        let slot = self.liveness.slots.of(copy);
        let found = source.and_then(|source| {
            let live = &self.liveness.intervals[source].main;
            Some((source, self.liveness.slots.inst_at(live.def(live.query(slot).value_in?))?))
        });
        let Some((source, original)) = found else { return Recomputation::Impossible };
        if self.function.inst(original).is_copy_like() {
            return Recomputation::SourceIsCopy;
        }
        let keeps_other_lanes = self.function.inst(copy).reg(0).is_none_or(RegOperand::reads);
        if keeps_other_lanes || !is_cheap_whole_def(self.function.inst(original), source) {
            return Recomputation::Impossible;
        }
        let target = self.target_of(copy, original, pair);
        let Some(target) = target.filter(|_| self.liveness.can_repeat(self.function.inst(original), slot)) else {
            return Recomputation::Impossible;
        };
        self.journal.count("copies recomputed");
        self.explain(copy, |function| {
            format!("copy replaced with another {}", function.inst(original).opcode().name())
        });
        let new = self.replace_copy(copy, original, source, target);
        self.move_debug_values(source, new, target);
        self.shrink_source(source);
        Recomputation::Done
    }

    fn target_of(&mut self, copy: InstId, original: InstId, pair: Pair) -> Option<Target> {
        let (to, from) = moved_parts(self.function.inst(copy))?;
        let view = self.function.inst(original);
        let (required, part) = (view.required_class(0), view.reg(0)?.sub);
        let pair = match pair {
            Pair::Virtual(pair) => pair,
            Pair::Physical(pair) => {
                let written =
                    pair.phys.part(part).filter(|&written| required.is_none_or(|class| class.contains(written)))?;
                let is_free = !self.would_clobber(pair.phys, written, to.0.phys()?, copy);
                return is_free.then_some(Target::Physical(pair.phys));
            }
        };
        let (reg, own_place, source_place) = (to.0.virt()?, pair.place_of(to.0)?, pair.place_of(from.0)?);
        if own_place.is_some() && source_place.is_some() {
            return None;
        }
        let written = source_place.compose(part);
        // If the instruction writes just the part that is copied, the register need not grow.
        let narrow = required.filter(|_| own_place.is_some() && written == own_place);
        if let Some(class) = narrow.and_then(|required| required.common_subclass(self.function.class(reg))) {
            return Some(Target::Virtual { reg, class, own_place: SubIndex::NONE, written: SubIndex::NONE });
        }
        let class =
            required.map_or(Some(pair.class), |required| pair.class.subclass_with_part_in(written, required))?;
        Some(Target::Virtual { reg, class, own_place, written })
    }

    /// Whether writing more of `whole` than the copy did would hit something that is live or reserved.
    fn would_clobber(&mut self, whole: PhysReg, written: PhysReg, copied: PhysReg, copy: InstId) -> bool {
        let slot = self.liveness.slots.of(copy);
        whole.units().iter().filter(|unit| !copied.units().contains(unit)).any(|&unit| {
            self.function.reserved.contains(unit) && written.units().contains(&unit)
                || self.liveness.ensure_unit(self.function, unit).is_live_at(slot)
        })
    }

    fn replace_copy(&mut self, copy: InstId, original: InstId, source: VirtReg, target: Target) -> InstId {
        let view = self.function.inst(copy);
        let (origin, copied_to) = (view.origin(), view.reg(0).map_or(Reg::NONE, |to| to.reg));
        let extras: SmallVec<[_; 2]> = view.regs().filter(|operand| operand.is_implicit()).collect();
        let new = self.function.duplicate(original);
        self.function.details_mut(new).origin.debug_location = origin.debug_location;
        self.function.set_flags_where(new, RegFlags::DEAD, false, |operand| operand.reg == source);
        let reg = match target {
            Target::Physical(reg) => Reg::from(reg),
            Target::Virtual { reg, .. } => reg.into(),
        };
        match target {
            // An undefined read of the source may name a part that another class lacks.
            Target::Virtual { reg, .. } if self.function.class(reg) != self.function.class(source) => {
                self.function.set_reg(new, 0, reg)
            }
            _ => self.function.substitute(new, source.into(), reg, SubIndex::NONE),
        }
        self.function.place(new, self.function.after(copy));
        let slot = self.liveness.slots.replace(copy, self.function.inst(new)).reg();
        self.function.remove(copy);
        match target {
            Target::Virtual { reg, class, own_place, written } => self.fit_virtual(new, reg, class, own_place, written),
            Target::Physical(_) => self.fit_physical(new, copied_to),
        }
        for def in self.function.inst(new).defs().filter_map(|def| def.reg.phys()).filter(|&def| copied_to != def) {
            self.liveness.add_physical_def(def, slot);
        }
        for operand in extras {
            self.function.add_operand(new, operand);
        }
        new
    }

    fn fit_virtual(&mut self, new: InstId, reg: VirtReg, class: RegClass, own_place: SubIndex, written: SubIndex) {
        self.function.set_class(reg, class);
        let interval = &mut self.liveness.intervals[reg];
        let has_parts = interval.has_subranges() || own_place.is_some() || written.is_some();
        interval.subranges.iter_mut().for_each(|subrange| subrange.lanes = own_place.lanes_in_whole(subrange.lanes));
        if has_parts {
            self.rename(reg, reg, own_place, &mut Aftermath::default());
        }
        self.function.set_sub(new, 0, written);
        self.function.set_flags(new, 0, RegFlags::UNDEF, written.is_some());
        if has_parts || self.function.inst(new).reg(0).is_some_and(RegOperand::is_early_clobber) {
            self.refresh(reg);
            self.settle(reg);
        }
    }

    /// A wider def than the copy's is dead but for the part that was copied.
    fn fit_physical(&mut self, new: InstId, copied_to: Reg) {
        if self.function.inst(new).reg(0).is_some_and(|def| def.reg != copied_to) {
            self.function.set_flags(new, 0, RegFlags::DEAD, true);
            self.function.add_operand(new, RegOperand::def(copied_to).implicit());
        }
    }

    /// When the last real use of the source is gone, debuggers are pointed at the new value.
    fn move_debug_values(&mut self, source: VirtReg, new: InstId, target: Target) {
        if self.function.uses(source).next().is_some() {
            return;
        }
        for mention in
            self.function.all_mentions(source).filter(|mention| mention.operand.is_debug()).collect::<Vec<_>>()
        {
            match target {
                Target::Physical(reg) => self.function.substitute_physical(mention.inst, mention.index, reg),
                Target::Virtual { reg, .. } => self.function.set_reg(mention.inst, mention.index, reg),
            }
            self.function.move_to(mention.inst, self.function.after(new));
        }
    }

    fn shrink_source(&mut self, source: VirtReg) {
        self.notes.loose.insert(source);
        if self.to_shrink.contains(&source) {
            return;
        }
        let copies = self.function.uses(source).filter(|mention| self.function.inst(mention.inst).is_copy_like());
        if copies.take(self.limits.copies_before_late_shrink).count() == self.limits.copies_before_late_shrink {
            self.to_shrink.insert(source);
        } else {
            let dead = self.shrink(source);
            self.delete_dead(dead);
        }
    }
}

fn is_cheap_whole_def(inst: Inst, reg: VirtReg) -> bool {
    inst.is_cheap_as_move()
        && !inst.is_bundled()
        && inst.opcode().def_count() == 1
        && inst.reg(0).is_some_and(|def| def.reg == reg && !def.reads())
        && inst.is_rematerializable()
        && inst.is_safe_to_move(false)
}

//! What is tried on one copy, and in what order.

use super::Coalescer;
use super::conflicts::{Cause, Conflict};
use super::pair::{Pair, PhysicalPair, VirtualPair};
use super::recompute::Recomputation;
use crate::mir::{Function, InstId, VirtReg};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Removed,
    /// Other joins may clear the way.
    NotYet,
    Never,
}

impl Coalescer<'_> {
    pub(super) fn attempt(&mut self, copy: InstId) -> Outcome {
        match Pair::of(self.function.inst(copy)) {
            Some(Pair::Virtual(pair)) => self.attempt_virtual(copy, pair),
            Some(Pair::Physical(pair)) => self.attempt_physical(copy, pair),
            None => {
                self.explain(copy, |_| "copy kept: no register class has room for both sides".to_owned());
                Outcome::Never
            }
        }
    }

    fn attempt_virtual(&mut self, copy: InstId, mut pair: VirtualPair) -> Outcome {
        if !pair.class.members().iter().any(|&member| !self.function.is_reserved(member)) {
            self.explain(copy, |_| format!("copy kept: every register of {} is reserved", pair.class.name()));
            return Outcome::Never;
        }
        if self.function.inst(copy).all_defs_are_dead() {
            self.explain(copy, |_| "copy deleted: nothing reads it".to_owned());
            self.delete_dead(vec![copy]);
            return Outcome::Removed;
        }
        if self.remove_if_undefined(copy) {
            // As in llc, this is no progress that would give the other copies another round.
            return Outcome::Never;
        }
        if pair.kept.reg == pair.absorbed.reg {
            self.remove_identity(copy, pair.kept.reg);
            return Outcome::Removed;
        }
        let segment_count = |reg: VirtReg| self.liveness.intervals[reg].main.segments.len();
        if !pair.is_partial && segment_count(pair.absorbed.reg) > segment_count(pair.kept.reg) {
            pair = pair.swapped();
        }
        let conflict = match self.join(copy, pair) {
            Ok(()) => return Outcome::Removed,
            Err(conflict) => conflict,
        };
        if self.recompute_source(copy, Pair::Virtual(pair)) == Recomputation::Done
            || !pair.is_partial && (self.remove_copy_back(copy, pair) || self.sink_into_predecessor(copy))
        {
            return Outcome::Removed;
        }
        if self.journal.is_explaining() {
            let place = conflict.at.and_then(|slot| self.liveness.slots.inst_at(slot));
            self.explain(copy, |function| describe(function, pair, conflict, place));
        }
        Outcome::NotYet
    }

    fn attempt_physical(&mut self, copy: InstId, pair: PhysicalPair) -> Outcome {
        // Tying a value to an allocatable register is the allocator's business.
        let may_join = self.function.is_reserved(pair.phys) && self.liveness.intervals[pair.virt].main.defs.len() == 1;
        if may_join && self.join_reserved(copy, pair) {
            return Outcome::Removed;
        }
        match self.recompute_source(copy, Pair::Physical(pair)) {
            Recomputation::Done => Outcome::Removed,
            Recomputation::SourceIsCopy => Outcome::NotYet,
            Recomputation::Impossible if may_join => Outcome::NotYet,
            Recomputation::Impossible => Outcome::Never,
        }
    }
}

fn describe(function: &Function, pair: VirtualPair, conflict: Conflict, place: Option<InstId>) -> String {
    let (writer, other) = if conflict.is_in_kept { (pair.kept, pair.absorbed) } else { (pair.absorbed, pair.kept) };
    let (name, other) = (function.spelling(writer.reg), function.spelling(other.reg));
    let def = place.and_then(|inst| function.inst(inst).defs().find(|def| def.reg == writer.reg));
    let part = def.filter(|def| def.sub.is_some()).map(|def| format!(".{}", def.sub.name())).unwrap_or_default();
    let by = place.map(|inst| format!(" by {}", function.inst(inst).opcode().name())).unwrap_or_default();
    let reason = match conflict.cause {
        Cause::Overwrites => format!("{name}{part} is written{by} while {other} still holds another value"),
        Cause::EarlyClobber => format!("{name}{part} is written early{by}, before {other} is read"),
        Cause::BothWritten => format!("{name}{part} and {other} are both written{by}"),
        Cause::TooLarge => format!("{name} has too many values to be tried again"),
    };
    format!("join refused: {reason}")
}

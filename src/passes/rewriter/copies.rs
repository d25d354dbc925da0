//! What becomes of copies once their registers are known.

use super::{LostDefs, Rewriter};
use crate::diagnostic::Diagnostic;
use crate::mir::{Inst, InstFlags, InstId, Operand, Place, Reg, RegFlags, RegOperand};
use crate::target::{LaneMask, Opcode};
use smallvec::SmallVec;

impl Rewriter<'_> {
    /// For a copy that is still to be rewritten, the live lanes of what it reads, unless that is all of them.
    pub(super) fn partly_live_source(&self, inst: InstId) -> Option<LaneMask> {
        let source =
            Some(self.function.inst(inst)).filter(|inst| inst.is_copy())?.reg(1).filter(|from| from.reads())?;
        let reg = source.reg.virt()?;
        let physical = self.allocation.assignment.physical(reg)?;
        let lost = self.lost_defs.as_ref().map_or(LaneMask::NONE, |lost| lost.lanes_of(physical));
        let read = self.function.lanes(reg) & source.sub.lanes();
        let live = self.liveness.intervals[reg].lanes_at(self.liveness.slots.of(inst), read) & read & !lost;
        (live != read).then(|| source.sub.lanes_in_part(live))
    }

    /// Deletes a copy that moves nothing, or else gives it its mask.
    pub(super) fn settle_copy(&mut self, inst: InstId, live_lanes: Option<LaneMask>) {
        let view = self.function.inst(inst);
        let Some((to, from)) = view.copy_operands().filter(|_| view.is_copy()) else { return };
        let Some(physical) = to.reg.phys() else { return };
        if !view.is_identity_copy() {
            let is_same_size = from.reg.phys().is_some_and(|from| from.size_bits() == physical.size_bits());
            let takes_mask = self.writes_masks && is_same_size && !view.is_bundled();
            if let Some(lanes) = live_lanes.filter(|lanes| takes_mask && lanes.any()) {
                self.journal
                    .explain(self.function, inst, || format!("only lanes {lanes:?} of `{:?}` are live", from.reg));
                self.journal.count("copies given a lane mask");
                self.function.set_opcode(inst, Opcode::COPY_LANEMASK);
                self.function.add_operand(inst, Operand::Lanes(lanes));
            }
            return;
        }
        self.rewritten.insert_reg(physical);
        self.journal.count("identity copies removed");
        self.journal.explain(self.function, inst, || format!("both sides are `{:?}`, so nothing is copied", to.reg));
        // What it says about liveness is still needed.
        if from.is_undef() || view.operands().len() > 2 {
            return self.function.set_opcode(inst, Opcode::KILL);
        }
        if let Some(live) = live_lanes {
            self.lost_defs.get_or_insert_with(|| LostDefs::at_start(view.function, view.block())).add(physical, !live);
        }
        self.liveness.slots.erase(self.function, inst);
    }

    /// If `last` ends a bundle of copies, which act at once, puts them in an order that has the same effect.
    pub(super) fn take_bundle_apart(&mut self, last: InstId) -> Result<(), Diagnostic> {
        let view = self.function.inst(last);
        let is_move = |inst: Inst| matches!(inst.opcode(), Opcode::COPY | Opcode::KILL);
        if view.flags() & InstFlags::BUNDLED != InstFlags::BUNDLED_WITH_PREVIOUS
            || !view.bundle_head().bundle().all(is_move)
        {
            return Ok(());
        }
        let (head, end) = (view.bundle_head().id, self.function.after(last));
        let ordered = order_copies(view.bundle_head())?;
        let mut waiting: SmallVec<[InstId; 8]> = view.bundle_head().bundle().map(|member| member.id).collect();
        let slot = self.liveness.slots.of(head);
        self.liveness.slots.release_bundle(self.function.inst(head));
        waiting[1..].iter().for_each(|&member| self.function.set_bundled_with_previous(member, false));
        self.liveness.slots.assign(self.function.inst(head), slot);
        for (position, &member) in ordered.iter().enumerate() {
            let source = self.function.inst(member).reg(1).map_or(Reg::NONE, |source| source.reg);
            if ordered[position + 1..].iter().any(|&later| self.function.inst(later).uses_reg(source)) {
                self.function.set_flags_where(member, RegFlags::KILL, false, |read| read.reg == source);
            }
            let start = waiting.first().map_or(end, |&first| Place::Before(first));
            if start != Place::Before(member) {
                self.function.remove(member);
                self.function.place(member, start);
            }
            waiting.retain(|other| *other != member);
            if member != head {
                self.liveness.slots.insert(self.function, member);
            }
        }
        Ok(())
    }
}

/// Each copy comes before any that overwrites its source.
fn order_copies(head: Inst) -> Result<SmallVec<[InstId; 8]>, Diagnostic> {
    let mut members: SmallVec<[Inst; 8]> = head.bundle().collect();
    members.reverse();
    let overwrites = |writer: Inst, reader: Inst| {
        let overlap = |(to, from): (RegOperand, RegOperand)| {
            to.reg.overlaps(from.reg) && to.sub.lanes().overlaps(from.sub.lanes())
        };
        writer.id != reader.id && writer.reg(0).zip(reader.reg(1)).is_some_and(overlap)
    };
    let mut left = members.len();
    while left > 1 {
        let before = left;
        for position in (0..left).rev() {
            if !members[..left].iter().any(|&reader| overwrites(members[position], reader)) {
                left -= 1;
                members.swap(position, left);
            }
        }
        if left == before {
            return Err(Diagnostic::at(
                head.span(),
                "the copies of this bundle overwrite each other's sources in a cycle",
            ));
        }
    }
    Ok(members.iter().rev().map(|member| member.id).collect())
}

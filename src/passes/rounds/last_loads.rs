//! `amdgpu-mark-last-scratch-load`: tells the cache which reload is the last that needs its slot.

use crate::analysis::{Segment, Slots};
use crate::diagnostic::Diagnostic;
use crate::mir::{FrameIndex, Function, InstId, MemFlags};
use crate::passes::allocation::SpillSlots;
use crate::passes::{Context, Pass};
use crate::target::Generation;

pub const PASS: Pass = Pass {
    is_optimization: true,
    ..Pass::new("amdgpu-mark-last-scratch-load", "Marks the last reload of each spilled value, from gfx12 on", run)
};

fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let liveness = context.analyses.take_liveness(function);
    let spill_slots =
        context.handover.get::<SpillSlots>().filter(|_| function.subtarget.generation >= Generation::Gfx12);
    for (&index, slot) in spill_slots.into_iter().flat_map(|slots| &slots.0) {
        for &segment in slot.range.segments.iter().filter(|segment| !segment.end.is_base()) {
            let Some(load) = last_load(function, &liveness.slots, index, segment) else { continue };
            let mut accesses = function.inst(load).memory().to_vec();
            accesses.iter_mut().take(1).for_each(|access| access.flags |= MemFlags::LAST_USE);
            function.set_memory(load, &accesses);
            context.journal.explain(function, load, || "nothing reads the slot's value after this reload".into());
        }
    }
    context.analyses.keep_liveness(function, liveness);
    Ok(())
}

/// Only in the block where the segment ends.
fn last_load(function: &Function, slots: &Slots, index: FrameIndex, segment: Segment) -> Option<InstId> {
    let mut entries = std::iter::successors(Some(segment.end), |&slot| slots.next_entry(slot));
    let (end, start) = (function.inst(entries.find_map(|slot| slots.inst_at(slot))?), slots.inst_at(segment.start));
    let mut backward = std::iter::once(end).chain(end.earlier()).take_while(|inst| Some(inst.id) != start);
    let load = backward.find(|inst| inst.slot_load().is_some_and(|load| load.slot == index))?;
    Some(load.id).filter(|&load| slots.of(load) < segment.end)
}

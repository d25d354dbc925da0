//! `stack-slot-coloring`: lets spill slots that are never live together share one stack object.

use super::with_kept_liveness;
use crate::analysis::Liveness;
use crate::diagnostic::Diagnostic;
use crate::mir::{FrameIndex, Function, Inst, InstId, MemBase, MemOperand, Operand, Properties, StackId};
use crate::passes::allocation::{SpillSlot, SpillSlots};
use crate::passes::{Context, Journal, Pass, Setting};
use crate::target::GcnFlags;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const NO_SHARING: Setting = Setting::switch("no-stack-slot-sharing", "Give each spill slot a stack object of its own");

pub const PASS: Pass = Pass {
    options: &[NO_SHARING],
    is_optimization: true,
    accepts_generic: true,
    ..Pass::new("stack-slot-coloring", "Lets spill slots that are never live together share a stack object", run)
};

/// For each slot that moves, its new stack object.
pub(super) type Moves = FxHashMap<FrameIndex, FrameIndex>;

/// The slots that share one stack object.
struct Color {
    union: SpillSlot,
    size: u64,
    align: u64,
}

fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let SpillSlots(mut slots) = context.handover.take().unwrap_or_default();
    slots.retain(|&index, _| !function.header.frame[index].is_dead);
    if slots.is_empty() || function.header.has(Properties::EXPOSES_RETURNS_TWICE) {
        return Ok(());
    }
    let weights = weigh_slots(function, context);
    let shares = !context.options.is_on(NO_SHARING.name);
    let mut moves = Moves::default();
    for (stack, _) in StackId::NAMES {
        let objects: Vec<_> =
            slots.keys().copied().filter(|&index| function.header.frame[index].stack_id == stack).collect();
        let mut of_stack: Vec<_> = objects.iter().filter_map(|index| slots.remove_entry(index)).collect();
        of_stack.sort_by(|one, other| weights[other.0.0 as usize].total_cmp(&weights[one.0.0 as usize]));
        color(function, &objects, of_stack, shares, &mut moves);
    }
    if !moves.is_empty() {
        with_kept_liveness(function, context, |function, context, liveness| {
            rename_slots(function, &mut context.journal, &moves);
            remove_idle_stores(function, context, liveness);
        });
    }
    Ok(())
}

/// How often each stack object is accessed.
fn weigh_slots(function: &Function, context: &mut Context) -> Vec<f32> {
    let frequencies = context.analyses.frequencies(function);
    let mut weights = vec![0.0; function.header.frame.objects.len()];
    for inst in function.all_insts().filter(|inst| !inst.is_debug()) {
        for index in inst.operands().iter().filter_map(|operand| operand.as_frame()).filter(|index| !index.is_fixed()) {
            weights[index.0 as usize] += frequencies.relative(inst.block()) as f32;
        }
    }
    weights
}

/// Deals `slots`, the heaviest first, out to the first of `objects`, which are theirs, and removes the rest.
fn color(
    function: &mut Function,
    objects: &[FrameIndex],
    slots: Vec<(FrameIndex, SpillSlot)>,
    shares: bool,
    moves: &mut Moves,
) {
    let frame = &mut function.header.frame;
    let mut colors = Vec::<Color>::new();
    for (index, slot) in slots {
        let (size, align) = (frame[index].size, frame[index].align);
        let shared = colors.iter().position(|color| shares && !color.union.range.overlaps(&slot.range));
        let position = shared.unwrap_or(colors.len());
        match colors.get_mut(position) {
            Some(color) => {
                color.union.cover(slot.range.segments);
                (color.size, color.align) = (color.size.max(size), color.align.max(align));
            }
            None => colors.push(Color { union: slot, size, align }),
        }
        moves.extend((objects[position] != index).then_some((index, objects[position])));
    }
    for (position, &index) in objects.iter().enumerate() {
        match colors.get(position) {
            Some(color) => (frame[index].size, frame[index].align) = (color.size, color.align),
            None => frame[index].is_dead = true,
        }
    }
}

pub(super) fn rename_slots(function: &mut Function, journal: &mut Journal, moves: &Moves) {
    let moved = |index: Option<FrameIndex>| moves.get(&index?).copied();
    let is_affected = |inst: &Inst| {
        inst.operands().iter().any(|operand| moved(operand.as_frame()).is_some())
            || inst.memory().iter().any(|access| moved(access.frame_index()).is_some())
    };
    for inst in function.all_insts().filter(is_affected).map(|inst| inst.id).collect::<Vec<_>>() {
        for index in 0..function.inst(inst).operands().len() {
            if let Some(new) = moved(function.inst(inst).operand(index).as_frame()) {
                function.set_operand(inst, index, Operand::Frame(new));
                journal.explain(function, inst, || format!("its spill slot moves to `%stack.{}`", new.0));
            }
        }
        let rebased = |access: &MemOperand| MemOperand {
            base: moved(access.frame_index()).map_or(access.base, MemBase::Frame),
            ..*access
        };
        let accesses: SmallVec<[_; 1]> = function.inst(inst).memory().iter().map(rebased).collect();
        function.set_memory(inst, &accesses);
    }
}

/// A move between two slots that now share an object is a reload and a spill of the same place.
fn remove_idle_stores(function: &mut Function, context: &mut Context, mut liveness: Option<&mut Liveness>) {
    let mut idle = Vec::<InstId>::new();
    for inst in function.all_insts().filter(|inst| !inst.is_bundled()) {
        let Some(load) = inst.slot_load().filter(|load| function.header.frame.is_spill_slot(load.slot)) else {
            continue;
        };
        let Some(next) = inst.later().find(|next| !next.is_debug()) else { continue };
        let same = next.slot_store().filter(|store| store.slot == load.slot && store.value.reg == load.value.reg);
        if let Some(store) = same.filter(|_| load.value.reg.is_physical() && inst.opcode().is(GcnFlags::SPILL)) {
            context.journal.explain(function, next.id, || "the slot already holds this value".into());
            context.journal.count("stores removed");
            idle.extend(store.value.is_kill().then_some(inst.id).into_iter().chain([next.id]));
        }
    }
    for inst in idle {
        if let Some(liveness) = liveness.as_deref_mut() {
            liveness.slots.release(function.inst(inst));
            function.inst(inst).reg(0).and_then(|value| value.reg.phys()).inspect(|&reg| liveness.forget_units(reg));
        }
        function.remove(inst);
    }
}

//! What a run that stops after a rewriter knows and MIR cannot say, kept in a comment so that another run can go on.
//!
//! The comment has four fields and a checksum, parted by `|`:
//! the numbers of dead stack objects; the positions of the slots that deleted instructions left, which count as distance;
//! each spill slot with its class; and the segments of each, as four times a position plus a moment.

use super::slot_coloring::{Moves, rename_slots};
use super::{last_loads, slot_coloring, whole_wave};
use crate::analysis::{LiveRange, Segment, Slot, Slots, ValueId};
use crate::mir::{FrameIndex, Function, RegFlags, StackObject, Text};
use crate::passes::allocation::{SpillSlot, SpillSlots};
use crate::passes::pipeline::Step;
use crate::passes::{Context, Pass, rewriter};
use crate::target::RegClass;
use rustc_hash::{FxHashMap, FxHasher};
use std::hash::{Hash, Hasher};

fn is_any(step: &Step, passes: &[&Pass]) -> bool {
    passes.iter().any(|pass| pass.name == step.pass.name)
}

/// Leaves the comment in the header, if `steps` were rounds of allocation that ended in a rewriter.
pub fn record(steps: &[Step], function: &mut Function, context: &Context) {
    let is_of_rounds =
        |step: &Step| step.parameters.is_on(rewriter::KEEPS_VIRTUAL.name) || is_any(step, &[&whole_wave::RESERVE]);
    let stops_here =
        steps.last().is_some_and(|step| is_any(step, &[&rewriter::PASS])) && steps.iter().any(is_of_rounds);
    let Some(liveness) = context.analyses.kept_liveness(function).filter(|_| stops_here) else { return };
    let (order, frame) = (entries(function, &liveness.slots), &function.header.frame);
    let dead = frame.indices().filter(|&index| frame[index].is_dead).map(|index| index.0.to_string());
    let vacant = (0..order.len()).filter(|&position| liveness.slots.is_vacant(order[position]));
    let spill_slots = context.handover.get::<SpillSlots>().into_iter().flat_map(|slots| &slots.0);
    let positions: FxHashMap<Slot, usize> = order.iter().copied().zip(0..).collect();
    let number = |slot: Slot| (4 * positions[&slot.base()] + slot.number() as usize % 4).to_string();
    let segments =
        |range: &LiveRange| list(range.segments.iter().flat_map(|segment| [segment.start, segment.end]).map(number));
    let fields = [
        list(dead),
        list(vacant.map(|position| position.to_string())),
        list(spill_slots.clone().map(|(index, slot)| format!("{}:{:?}", index.0, slot.class))),
        spill_slots.map(|(_, slot)| segments(&slot.range)).collect::<Vec<_>>().join(";"),
    ];
    let fields = fields.join("|");
    let sum = checksum(function, &fields, &Moves::default());
    function.header.allocation_history = function.pool.add(&format!("{fields}|{sum}"));
}

/// Takes the comment out of the header, and obeys it if `steps` go on from a rewriter and the code is still the same.
pub fn restore(steps: &[Step], function: &mut Function, context: &mut Context) {
    let text: Text = std::mem::take(&mut function.header.allocation_history);
    let goes_on = |step| is_any(step, &[&slot_coloring::PASS, &whole_wave::RESERVE, &last_loads::PASS]);
    if !text.is_empty() && steps.first().is_some_and(goes_on) {
        let text = function.text(text).to_owned();
        obey(text.trim(), function, context);
    }
}

fn obey(text: &str, function: &mut Function, context: &mut Context) -> Option<()> {
    let (fields, stated) = text.rsplit_once('|')?;
    let [dead, vacant, spill_slots, ranges] = fields.split('|').collect::<Vec<_>>().try_into().ok()?;
    let has_classes = function.first_without_class().is_none();
    let (objects, moves) = earlier_frame(function, &numbers(dead)?);
    (has_classes && stated == checksum(function, fields, &moves)).then_some(())?;
    renumber_frame(function, objects, &moves);

    // The rewriter's kill flags are right, and only computing liveness anew would clear them.
    let operands = function
        .all_insts()
        .flat_map(|inst| inst.indexed_regs().map(move |(index, operand)| (inst.id, index, operand)));
    let kills: Vec<_> = operands.filter(|(.., operand)| operand.is_kill() && operand.reg.is_physical()).collect();
    let mut liveness = context.analyses.take_liveness(function);
    kills.into_iter().for_each(|(inst, index, _)| function.set_flags(inst, index, RegFlags::KILL, true));

    let order = add_vacant_slots(function, &mut liveness.slots, &numbers(vacant)?);
    let slots = spill_slots.split_terminator(',').zip(ranges.split(';'));
    let slots = slots.map(|(slot, range)| read_spill_slot(function, &order, slot, range)).collect::<Option<_>>();
    context.handover.put(SpillSlots(slots.unwrap_or_default()));
    context.analyses.keep_liveness(function, liveness);
    Some(())
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(",")
}

fn numbers(list: &str) -> Option<Vec<usize>> {
    list.split_terminator(',').map(|number| number.parse().ok()).collect()
}

/// Covers all that the fields depend on: the blocks, the order of instructions, and their stack objects.
fn checksum(function: &Function, fields: &str, moves: &Moves) -> String {
    let mut hasher = FxHasher::default();
    fields.hash(&mut hasher);
    for block in function.blocks() {
        function.block(block).successors().hash(&mut hasher);
        for inst in function.insts(block).filter(|inst| !inst.is_debug()) {
            (inst.opcode(), inst.is_inside_bundle()).hash(&mut hasher);
            let objects = inst.operands().iter().filter_map(|operand| operand.as_frame());
            objects.for_each(|index| moves.get(&index).unwrap_or(&index).hash(&mut hasher));
        }
    }
    format!("{:016x}", hasher.finish())
}

fn entries(function: &Function, slots: &Slots) -> Vec<Slot> {
    std::iter::successors(function.entry().map(|entry| slots.start(entry)), |&slot| slots.next_entry(slot)).collect()
}

/// Returns all entries in order.
fn add_vacant_slots(function: &Function, slots: &mut Slots, positions: &[usize]) -> Vec<Slot> {
    let (mut order, mut positions) = (Vec::new(), positions.iter().peekable());
    for slot in entries(function, slots) {
        while let Some(&previous) = order.last().filter(|_| positions.next_if_eq(&&order.len()).is_some()) {
            order.push(slots.insert_vacant(previous));
        }
        order.push(slot);
    }
    slots.respace();
    order
}

fn read_spill_slot(function: &Function, order: &[Slot], slot: &str, range: &str) -> Option<(FrameIndex, SpillSlot)> {
    let (index, class) = slot.split_once(':')?;
    let index = index.parse::<usize>().ok().filter(|&index| index < function.header.frame.objects.len())?;
    let moment =
        |number: usize| order.get(number / 4).map(|slot| [*slot, slot.early(), slot.reg(), slot.dead()][number % 4]);
    let segment =
        |ends: &[usize]| Some(Segment { start: moment(ends[0])?, end: moment(ends[1])?, value: ValueId::new(0) });
    let mut slot = SpillSlot { class: RegClass::named(class)?, range: LiveRange::default() };
    slot.cover(numbers(range)?.chunks_exact(2).map(segment).collect::<Option<Vec<_>>>()?);
    Some((FrameIndex(index as i32), slot))
}

/// Reading closes the gaps of dead objects, and reverses the fixed ones. Returns the objects as they were, and the way back.
fn earlier_frame(function: &Function, dead: &[usize]) -> (Vec<StackObject>, Moves) {
    let frame = &function.header.frame;
    let fixed_count = frame.fixed_objects.len() as i32;
    let mut moves: Moves =
        (1..=fixed_count).map(|depth| (FrameIndex(-depth), FrameIndex(depth - fixed_count - 1))).collect();
    let (mut objects, mut live, mut dead) = (Vec::new(), frame.objects.iter().zip(0..), dead.iter().peekable());
    loop {
        if dead.next_if_eq(&&objects.len()).is_some() {
            objects.push(StackObject { is_dead: true, align: 1, ..StackObject::default() });
        } else if let Some((object, old)) = live.next() {
            moves.insert(FrameIndex(old), FrameIndex(objects.len() as i32));
            objects.push(object.clone());
        } else {
            return (objects, moves);
        }
    }
}

fn renumber_frame(function: &mut Function, objects: Vec<StackObject>, moves: &Moves) {
    let frame = &mut function.header.frame;
    frame.objects = objects;
    frame.fixed_objects.reverse();
    let named = [&mut frame.stack_protector, &mut frame.function_context, &mut function.header.info.scavenge_slot];
    named.into_iter().flatten().for_each(|index| *index = moves.get(index).copied().unwrap_or(*index));
    rename_slots(function, &mut Default::default(), moves);
}

//! Whether the live intervals that a pass has maintained still describe the code.

use super::Mistakes;
use crate::analysis::{Dominators, Extender, Flow, LiveInterval, Liveness, Slot};
use crate::diagnostic::Diagnostic;
use crate::mir::{Function, VirtReg};
use crate::target::LaneMask;

/// Compares `kept` with intervals that are computed afresh on its slots.
///
/// An interval may be live for longer than its reads need, since passes put off shrinking. It may never be shorter.
pub fn live_intervals(function: &Function, kept: &Liveness) -> Vec<Diagnostic> {
    let mut mistakes = Mistakes::default();
    check_slots(function, kept, &mut mistakes);
    if !mistakes.0.is_empty() {
        return mistakes.0;
    }
    let dominators = Dominators::compute(function);
    let flow = Flow { function, slots: &kept.slots, dominators: &dominators };
    let mut extender = Extender::default();
    for (reg, interval) in kept.intervals.iter().filter(|&(reg, _)| reg.index() < function.virt_reg_count()) {
        let Some(mention) = function.mentions(reg).next() else { continue };
        extender.reset();
        let (fresh, _) = extender.compute_interval(flow, reg);
        if let Some((problem, slot)) = compare(function, kept, reg, interval, &fresh) {
            let inst = slot.and_then(|slot| kept.slots.inst_at(slot)).unwrap_or(mention.inst);
            let message = format!("the live interval of `{}` {problem}", function.spelling(reg));
            let help = format!("maintained: {interval}\nrecomputed: {fresh}");
            mistakes.add(Diagnostic::at(function.inst(inst).span(), message).with_help(help));
        }
    }
    mistakes.0
}

fn check_slots(function: &Function, kept: &Liveness, mistakes: &mut Mistakes) {
    for block in function.blocks() {
        let (mut previous, end) = kept.slots.bounds(block);
        for inst in function.bundles(block).filter(|inst| !inst.is_debug_or_probe()) {
            match kept.slots.find(inst.id) {
                Some(slot) if previous < slot && slot < end => previous = slot,
                _ => mistakes.add(Diagnostic::at(inst.span(), "this instruction's slot is missing or out of order")),
            }
        }
    }
}

/// What is wrong with `interval`, and where.
fn compare(
    function: &Function,
    kept: &Liveness,
    reg: VirtReg,
    interval: &LiveInterval,
    fresh: &LiveInterval,
) -> Option<(&'static str, Option<Slot>)> {
    let is_written_at = |def: Slot| {
        let head = kept.slots.inst_at(def).map(|head| function.inst(head)).filter(|head| head.is_placed());
        head.is_some_and(|head| head.bundle().any(|inst| inst.defs().any(|written| written.reg == reg)))
    };
    for range in std::iter::once(&interval.main).chain(interval.subranges.iter().map(|subrange| &subrange.range)) {
        if range.segments.windows(2).any(|pair| pair[0].end > pair[1].start) {
            return Some(("has segments out of order", None));
        }
        if let Some((_, def)) = range.values().find(|&(_, def)| !def.is_base() && !is_written_at(def)) {
            return Some(("has a value that nothing defines", Some(def)));
        }
    }
    let mut seen = LaneMask::NONE;
    for subrange in &interval.subranges {
        if seen.overlaps(subrange.lanes) || !function.lanes(reg).contains(subrange.lanes) {
            return Some(("has subranges whose lanes overlap or do not exist", None));
        }
        seen |= subrange.lanes;
        if let Some(slot) = interval.main.first_uncovered(&subrange.range) {
            return Some(("is not live where one of its subranges is", Some(slot)));
        }
    }
    if !interval.has_subranges() {
        return interval.main.first_uncovered(&fresh.main).map(|slot| ("misses a def or a read", Some(slot)));
    }
    // Lanes that only ever carry undefined values may have been dropped, so a read needs just one live lane.
    let mut reads = function.uses(reg).filter(|read| read.operand.reads() && !function.inst(read.inst).is_phi());
    reads.find_map(|read| {
        let (slot, lanes) = (kept.slots.of(read.inst).base(), read.operand.sub.lanes());
        let is_missed = fresh.has_live_lane(lanes, slot) && !interval.has_live_lane(lanes, slot);
        is_missed.then_some(("has no live lane for this read", Some(slot)))
    })
}

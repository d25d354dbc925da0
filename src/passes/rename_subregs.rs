//! `rename-independent-subregs`: lanes of a register that no operand ties together get registers of their own.

use super::{Context, Journal, Pass};
use crate::analysis::{Components, LiveInterval, LiveRange, Liveness, Partition, Segment, Slot, Slots, phi_read_slot};
use crate::diagnostic::Diagnostic;
use crate::mir::{BlockId, Function, Mention, NewInst, Place, RegFlags, RegOperand, VirtReg};
use crate::target::{LaneMask, Opcode};

pub const PASS: Pass =
    Pass::new("rename-independent-subregs", "Gives unrelated lanes of a register separate registers", run);

fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mut liveness = context.analyses.take_liveness(function);
    for reg in function.virt_regs() {
        if let Some(webs) = Webs::find(function, &liveness, reg) {
            separate(function, &mut liveness, reg, &webs, &mut context.journal);
        }
    }
    context.analyses.keep_liveness(function, liveness);
    Ok(())
}

/// The values of all subranges of a register, grouped: those that flow together, or that one operand names, are a web.
struct Webs {
    /// For each subrange, the web of each of its values.
    of_value: Vec<Vec<usize>>,
    count: usize,
}

impl Webs {
    /// `None` unless there are several.
    fn find(function: &Function, liveness: &Liveness, reg: VirtReg) -> Option<Webs> {
        let interval = &liveness.intervals[reg];
        if interval.subranges.len() < 2 || interval.main.defs.len() < 2 {
            return None;
        }
        let mut webs = Webs { of_value: Vec::new(), count: 0 };
        for subrange in &interval.subranges {
            let Components { mut of_member, count } = subrange.range.components(function, &liveness.slots);
            of_member.iter_mut().for_each(|component| *component += webs.count);
            webs.of_value.push(of_member);
            webs.count += count;
        }
        let mut partition = Partition::new(webs.count);
        for mention in function.mentions(reg).filter(has_value) {
            let mut named = webs.named_by(function, mention, interval, &liveness.slots);
            let first = named.next().unwrap_or(0);
            named.for_each(|other| partition.join(first, other));
        }
        let Components { of_member, count } = partition.into_components();
        webs.of_value.iter_mut().flatten().for_each(|web| *web = of_member[*web]);
        (count > 1).then_some(Webs { count, ..webs })
    }

    /// The web of each value that an operand reads or writes.
    fn named_by<'a>(
        &'a self,
        function: &Function,
        mention: Mention,
        interval: &'a LiveInterval,
        slots: &Slots,
    ) -> impl Iterator<Item = usize> + use<'a> {
        let (operand, base) = (mention.operand, slots.of(mention.inst));
        let slot = if operand.is_def() { base.def(operand.is_early_clobber()) } else { base };
        let slot = phi_read_slot(function, slots, mention).unwrap_or(slot);
        let subranges = interval.subranges.iter().zip(&self.of_value);
        let named = subranges.filter(move |(subrange, _)| subrange.lanes.overlaps(operand.sub.lanes()));
        named.filter_map(move |(subrange, webs)| Some(webs[subrange.range.value_at(slot)?.index()]))
    }
}

fn has_value(mention: &Mention) -> bool {
    mention.operand.is_def() || mention.operand.reads()
}

fn separate(function: &mut Function, liveness: &mut Liveness, reg: VirtReg, webs: &Webs, journal: &mut Journal) {
    let regs: Vec<_> =
        (0..webs.count).map(|web| if web == 0 { reg } else { function.new_virt_reg_like(reg) }).collect();
    let whole = liveness.intervals.take(reg);
    for mention in function.mentions(reg).filter(has_value).collect::<Vec<_>>() {
        let Mention { inst, index, operand } = mention;
        match webs.named_by(function, mention, &whole, &liveness.slots).next() {
            Some(0) => {}
            Some(web) => {
                [index].into_iter().chain(operand.tied_to()).for_each(|index| function.set_reg(inst, index, regs[web]))
            }
            // Only other lanes were ever written, and they may now be in another register.
            None => function.set_flags(inst, index, RegFlags::UNDEF, operand.is_use() || operand.is_undef()),
        }
    }
    let mut parts = vec![LiveInterval::default(); webs.count];
    for (subrange, of_value) in whole.subranges.iter().zip(&webs.of_value) {
        let ranges = subrange.range.distribute(webs.count, |value| of_value[value]);
        for (part, range) in parts.iter_mut().zip(ranges).filter(|(_, range)| !range.is_empty()) {
            part.add_subrange(subrange.lanes, range);
        }
    }
    parts[0].subranges.reverse();
    parts[0].weight = whole.weight;
    for (new, mut part) in regs.into_iter().zip(parts) {
        define_on_every_path(function, &mut liveness.slots, new, &mut part);
        flag_partial_defs(function, &liveness.slots, new, &part);
        let (extender, flow, _) = liveness.extending(function);
        extender.compute_main_range(flow, new, &mut part);
        part.shrink(function, &liveness.slots, (new, LaneMask::ALL), &mut Vec::new());
        liveness.intervals.put(new, part);
        if let Some(def) = function.defs(new).last().filter(|_| new != reg) {
            journal.count("registers split off");
            journal.explain(function, def.inst, || {
                let part =
                    if def.operand.sub.is_some() { format!(".{}", def.operand.sub.name()) } else { String::new() };
                format!(
                    "{}{part} is unrelated to the other lanes from here on, and becomes {new:?}",
                    function.spelling(reg)
                )
            });
        }
    }
}

fn has_lane_at(interval: &LiveInterval, slot: Slot) -> bool {
    interval.subranges.iter().any(|subrange| subrange.range.is_live_at(slot))
}

/// Where values meet, a path on which only the departed lanes were written now needs an `IMPLICIT_DEF`.
fn define_on_every_path(function: &mut Function, slots: &mut Slots, reg: VirtReg, interval: &mut LiveInterval) {
    let defs = interval.subranges.iter().flat_map(|subrange| subrange.range.values()).map(|(_, def)| def);
    let joins: Vec<_> = defs.filter(|def| def.is_base()).map(|def| slots.block_at(def)).collect();
    for join in joins {
        for predecessor in function.block(join).predecessors().to_vec() {
            let end = slots.end(predecessor);
            if has_lane_at(interval, slots.previous_moment(end)) {
                continue;
            }
            let def = covering_def(function, reg, interval);
            let place = before_leaving(function, predecessor, join);
            let inst = function.insert(place, NewInst::new(Opcode::IMPLICIT_DEF).operand(def));
            let start = slots.insert(function, inst).reg();
            let mut unread = function.lanes(reg) & def.sub.lanes();
            for subrange in &mut interval.subranges {
                unread &= !subrange.lanes;
                let value = subrange.range.new_value(start);
                subrange.range.add_segment(Segment { start, end, value });
            }
            if unread.any() {
                interval.add_subrange(unread, LiveRange::of_dead_defs([start]));
            }
        }
    }
}

/// Writes just the lanes that have subranges, if one index names those; otherwise the whole register.
fn covering_def(function: &Function, reg: VirtReg, interval: &LiveInterval) -> RegOperand {
    let lanes = interval.subranges.iter().fold(LaneMask::NONE, |lanes, subrange| lanes | subrange.lanes);
    match function.class(reg).covering_indices(lanes).as_deref() {
        Some(&[part]) => RegOperand::def(reg).part(part).with(RegFlags::UNDEF),
        _ => RegOperand::def(reg),
    }
}

/// The last gap of `block` that the edge to `successor` passes through.
fn before_leaving(function: &Function, block: BlockId, successor: BlockId) -> Place {
    let unwinds = function.block(successor).is_landing_pad;
    let exit = function.bundles(block).rfind(|inst| unwinds && inst.is_call() || inst.opcode() == Opcode::INLINEASM_BR);
    exit.map_or_else(|| function.before_terminators(block), |exit| Place::Before(exit.id))
}

/// A def of a part may have lost the lanes that it kept, or the readers of those.
fn flag_partial_defs(function: &mut Function, slots: &Slots, reg: VirtReg, interval: &LiveInterval) {
    for Mention { inst, index, .. } in function.defs(reg).filter(|def| def.operand.sub.is_some()).collect::<Vec<_>>() {
        for (flag, slot) in [(RegFlags::UNDEF, slots.of(inst)), (RegFlags::DEAD, slots.of(inst).dead())] {
            if !has_lane_at(interval, slot) {
                function.set_flags(inst, index, flag, true);
            }
        }
    }
}

//! Whether an interval that may have gaps still agrees with its register's operands.

use crate::analysis::{LiveInterval, LiveRange, Liveness, Segment, Slot, Slots, access_slot};
use crate::mir::{Function, Mention, RegOperand, VirtReg};
use crate::target::LaneMask;

pub fn is_consistent(function: &Function, liveness: &Liveness, reg: VirtReg) -> bool {
    let (interval, check) = (&liveness.intervals[reg], Check { function, slots: &liveness.slots, reg });
    function.mentions(reg).all(|mention| check.is_covered(interval, mention))
        && check.is_well_formed(&interval.main, None)
        && (interval.subranges.iter()).all(|subrange| {
            check.is_well_formed(&subrange.range, Some(subrange.lanes)) && interval.main.covers(&subrange.range)
        })
}

/// An allocator would put another value into a lane that has no subrange, although a def overwrites it.
pub fn has_every_written_lane(function: &Function, interval: &LiveInterval, reg: VirtReg) -> bool {
    let tracked = interval.subranges.iter().fold(!function.lanes(reg), |lanes, subrange| lanes | subrange.lanes);
    !interval.has_subranges() || function.defs(reg).all(|def| tracked.contains(def.operand.sub.lanes()))
}

struct Check<'a> {
    function: &'a Function,
    slots: &'a Slots,
    reg: VirtReg,
}

impl Check<'_> {
    /// Whether a read finds a value, and a def starts one that is dead if its flag says so.
    fn is_covered(&self, interval: &LiveInterval, mention: Mention) -> bool {
        let (operand, Some(_)) = (mention.operand, self.slots.find(mention.inst)) else { return true };
        let (slot, lanes) = (access_slot(self.function, self.slots, mention), operand.sub.lanes());
        let before = self.slots.previous_moment(slot);
        if operand.is_use() {
            return !operand.reads() || interval.main.is_live_at(before) && interval.has_live_lane(lanes, before);
        }
        let starts_value = |range: &LiveRange| {
            range.segment_at(slot).is_some_and(|segment| {
                segment.start.is_same_inst(slot)
                    && (!operand.is_dead() || operand.sub.is_some() || segment.end == slot.dead())
            })
        };
        let ends_other_lanes = || {
            let mut others = interval.subranges_in(!lanes).filter(|subrange| !subrange.lanes.overlaps(lanes));
            others.all(|subrange| {
                subrange.range.segment_at(slot.reg()).is_none_or(|segment| segment.start.is_same_inst(slot))
            })
        };
        starts_value(&interval.main)
            && interval.subranges_in(lanes).all(|subrange| starts_value(&subrange.range))
            && if operand.reads() { interval.main.is_live_at(slot.base()) } else { ends_other_lanes() }
    }

    /// `lanes` is `None` for the main range.
    fn is_well_formed(&self, range: &LiveRange, lanes: Option<LaneMask>) -> bool {
        let has_def = |(value, def): (_, Slot)| {
            let writes =
                |operand: RegOperand| operand.is_def() && operand.sub.lanes().overlaps(lanes.unwrap_or(LaneMask::ALL));
            range.value_at(def) == Some(value) && (def.is_base() || self.has_operand(def, writes))
        };
        range.values().all(has_def) && range.segments.iter().all(|&segment| self.is_justified(range, segment, lanes))
    }

    fn has_operand(&self, slot: Slot, wanted: impl Fn(RegOperand) -> bool) -> bool {
        let members = self.slots.inst_at(slot).into_iter().flat_map(|head| self.function.inst(head).bundle());
        members.flat_map(|member| member.regs()).any(|operand| operand.reg == self.reg && wanted(operand))
    }

    /// Whether a segment starts at its def or flows in from every predecessor, and ends at an operand or a block's end.
    fn is_justified(&self, range: &LiveRange, Segment { start, end, value }: Segment, lanes: Option<LaneMask>) -> bool {
        let Some(def) = range.defs[value.index()] else { return false };
        let ends_well = end.is_base()
            || end == start.dead() && !start.is_base()
            || self.has_operand(end, |operand| operand.reads() || operand.is_def());
        let blocks = std::iter::successors(Some(self.slots.block_at(start)), |&block| {
            self.function.block(block).next_in_layout()
        });
        let mut entered =
            blocks.take_while(|&block| self.slots.start(block) < end).filter(|&block| start <= self.slots.start(block));
        (start == def || start.is_base())
            && ends_well
            && entered.all(|block| {
                let predecessors = self.function.block(block).predecessors();
                !predecessors.is_empty()
                    && predecessors.iter().all(|&predecessor| match range.value_before(self.slots.end(predecessor)) {
                        Some(arriving) => arriving == value || def == self.slots.start(block),
                        None => lanes.is_some(),
                    })
            })
    }
}

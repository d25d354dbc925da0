//! Catching up with instructions that changed places within their blocks.

use super::{LiveRange, Liveness, Slot};
use crate::mir::{Function, InstId, VirtReg};
use crate::target::RegUnit;
use smallvec::SmallVec;

impl Liveness {
    /// Updates slots and ranges, and changes no flag. Each stretch lists neighbouring instructions in their new order,
    /// which must keep every read with its def. None of them may have a register mask.
    pub fn follow_reordering(&mut self, function: &Function, stretches: &[Vec<InstId>]) {
        for stretch in stretches {
            let mut slots: Vec<Slot> = stretch.iter().map(|&inst| self.slots.of(inst)).collect();
            slots.sort_unstable();
            stretch.iter().zip(slots).for_each(|(&inst, slot)| self.slots.assign(function.inst(inst), slot));
        }
        let members = stretches.iter().flatten().flat_map(|&head| function.inst(head).bundle());
        let mut regs: Vec<VirtReg> =
            members.flat_map(|inst| inst.regs()).filter_map(|operand| operand.reg.virt()).collect();
        regs.sort_unstable();
        regs.dedup();
        for reg in regs {
            let (extender, flow, intervals) = self.extending(function);
            let (mut interval, _) = extender.compute_interval(flow, reg);
            interval.weight = intervals[reg].weight;
            intervals.put(reg, interval);
        }
        for unit in self.units.keys().copied().collect::<Vec<_>>() {
            let range = self.fresh_unit_range(function, unit);
            self.units.insert(unit, range);
        }
    }

    /// A unit's range as its operands say. It is not kept, and no flag changes.
    pub fn fresh_unit_range(&mut self, function: &Function, unit: RegUnit) -> LiveRange {
        let is_arrival = |def: &Slot| {
            let block = self.slots.block_at(*def);
            def.is_base() && (Some(block) == function.entry() || function.block(block).is_landing_pad)
        };
        let known_defs = self.units.get(&unit).into_iter().flat_map(LiveRange::values).map(|(_, def)| def);
        let arrivals: SmallVec<[Slot; 2]> = known_defs.filter(is_arrival).collect();
        self.unit_range(function, unit, &arrivals)
    }
}

//! Following the pressure through a function in layout order, and summing it up.

use crate::analysis::{Liveness, Pressure, PressureLimits, Slot, Tracker};
use crate::mir::{BlockId, Function, IdVec, InstId, VirtReg};
use smallvec::SmallVec;

/// The registers beyond the function's budget.
#[derive(Clone, Copy, Default)]
pub struct Spills {
    /// At the worst point.
    pub most: u32,
    /// Summed over the instructions that are no recomputation, so that the sums of two tries compare.
    pub total: u64,
}

/// How crowded a function is.
#[derive(Clone, Copy)]
pub struct Load {
    pub waves: u32,
    pub spills: Spills,
    /// The first of the instructions with the fewest waves and the most registers, and its pressure.
    pub worst: Option<InstId>,
    peak: Pressure,
    budget: PressureLimits,
}

impl Load {
    pub fn new(function: &Function) -> Load {
        let (peak, budget) = (Pressure::default(), PressureLimits::of_budget(function));
        Load { waves: peak.waves(function), spills: Spills::default(), worst: None, peak, budget }
    }

    pub fn of(function: &Function, liveness: &Liveness) -> Load {
        let (mut load, mut walk) = (Load::new(function), Walk::new(function, liveness));
        while let Some((inst, _)) = walk.advance(function, liveness, &mut |_| {}) {
            load.add(function, inst, walk.tracker.pressure());
        }
        load
    }

    pub fn add(&mut self, function: &Function, inst: InstId, pressure: Pressure) {
        let excess = self.budget.excess(&pressure);
        self.spills.most = self.spills.most.max(excess);
        if excess > 0 && !function.inst(inst).is_rematerializable() {
            self.spills.total += u64::from(excess);
        }
        if pressure.max(self.peak) == self.peak {
            return;
        }
        let size = |pressure: &Pressure| (pressure.vector_registers(function), pressure.sgprs());
        let waves = pressure.waves(function);
        if waves < self.waves || waves == self.waves && size(&pressure) > size(&self.peak) {
            (self.waves, self.worst, self.peak) = (waves, Some(inst), pressure);
        }
    }

    pub fn describe(&self, function: &Function) -> String {
        format!("{} vector and {} scalar registers", self.peak.vector_registers(function), self.peak.sgprs())
    }
}

/// Visits each moment at which an instruction writes. It goes by slots, so instructions may come and go meanwhile.
pub struct Walk {
    pub tracker: Tracker,
    /// For each block, the registers that may be live either at its start or at the end of the block before, not both.
    changing: IdVec<BlockId, Vec<VirtReg>>,
    /// The last moment that was visited.
    moment: Option<Slot>,
    /// Those of the instruction there.
    operands: SmallVec<[VirtReg; 8]>,
}

impl Walk {
    pub fn new(function: &Function, liveness: &Liveness) -> Walk {
        let changing = IdVec::filled(function.block_count(), Vec::new());
        let mut walk = Walk { tracker: Tracker::default(), changing, moment: None, operands: SmallVec::new() };
        liveness.intervals.iter().for_each(|(reg, _)| walk.note_block_edges(liveness, reg));
        walk
    }

    fn note_block_edges(&mut self, liveness: &Liveness, reg: VirtReg) {
        let interval = &liveness.intervals[reg];
        let ranges = interval.subranges.iter().map(|subrange| &subrange.range).chain([&interval.main]);
        for edge in ranges.flat_map(|range| &range.segments).flat_map(|segment| [segment.start, segment.end]) {
            let changing = &mut self.changing[liveness.slots.block_at(edge)];
            if edge.is_base() && changing.last() != Some(&reg) {
                changing.push(reg);
            }
        }
    }

    /// Call it after a register's interval has changed.
    pub fn refresh(&mut self, function: &Function, liveness: &Liveness, reg: VirtReg) {
        self.note_block_edges(liveness, reg);
        if let Some(moment) = self.moment {
            self.tracker.set(function, reg, liveness.lanes_at(function, reg, moment));
        }
    }

    /// Goes to the next moment. `on_live` hears of each live register that an operand or a block's start concerns.
    pub fn advance(
        &mut self,
        function: &Function,
        liveness: &Liveness,
        on_live: &mut impl FnMut(VirtReg),
    ) -> Option<(InstId, Slot)> {
        let slots = &liveness.slots;
        let mut update = |tracker: &mut Tracker, regs: &[VirtReg], slot: Slot| {
            for &reg in regs {
                let lanes = liveness.lanes_at(function, reg, slot);
                tracker.set(function, reg, lanes);
                lanes.any().then(|| on_live(reg));
            }
        };
        let mut entry = match self.moment {
            None => slots.start(function.entry()?),
            Some(moment) if moment.is_early() && slots.inst_at(moment).is_some() => {
                update(&mut self.tracker, &self.operands, moment.reg());
                self.moment = Some(moment.reg());
                return slots.inst_at(moment).zip(self.moment);
            }
            Some(moment) => {
                update(&mut self.tracker, &self.operands, moment.dead());
                slots.next_entry(moment)?
            }
        };
        let inst = loop {
            let block = slots.block_at(entry);
            match slots.inst_at(entry) {
                Some(inst) => break function.inst(inst),
                None if entry == slots.start(block) => update(&mut self.tracker, &self.changing[block], entry),
                None => {}
            }
            entry = slots.next_entry(entry)?;
        };
        let operands = inst.bundle().flat_map(|member| member.regs());
        self.operands.clear();
        self.operands.extend(operands.clone().filter_map(|operand| operand.reg.virt()));
        let moment = entry.def(operands.into_iter().any(|operand| operand.is_early_clobber()));
        update(&mut self.tracker, &self.operands, moment);
        self.moment = Some(moment);
        Some((inst.id, moment))
    }
}

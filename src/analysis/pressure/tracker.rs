//! Following the live lanes from one instruction to the next.

use super::Pressure;
use crate::analysis::{LiveRange, Liveness, Slot};
use crate::mir::{Function, IdVec, Inst, RegOperand, VirtReg};
use crate::target::LaneMask;

/// The registers that are live at a point, by rising number, with their live lanes.
pub type LiveSet = Vec<(VirtReg, LaneMask)>;

impl Liveness {
    #[inline]
    pub fn lanes_at(&self, function: &Function, reg: VirtReg, slot: Slot) -> LaneMask {
        self.intervals[reg].lanes_at(slot, function.lanes(reg))
    }

    /// What is live at each of `slots`, in any order. This looks at every interval once, so ask for many at a time.
    pub fn live_sets(&self, function: &Function, slots: &[Slot]) -> Vec<LiveSet> {
        let mut sorted: Vec<(u32, usize)> = slots.iter().map(|slot| slot.number()).zip(0..).collect();
        sorted.sort_unstable();
        let mut sets = vec![LiveSet::new(); slots.len()];
        let mut add = |reg: VirtReg, lanes: LaneMask, range: &LiveRange| {
            for segment in &range.segments {
                let (start, end) = (segment.start.number(), segment.end.number());
                let inside = &sorted[sorted.partition_point(|&(number, _)| number < start)..];
                for &(_, position) in inside.iter().take_while(|&&(number, _)| number < end) {
                    match sets[position].last_mut() {
                        Some((last, live)) if *last == reg => *live |= lanes,
                        _ => sets[position].push((reg, lanes)),
                    }
                }
            }
        };
        for (reg, interval) in self.intervals.iter() {
            if !interval.has_subranges() {
                add(reg, function.lanes(reg), &interval.main);
            }
            interval.subranges.iter().for_each(|subrange| add(reg, subrange.lanes, &subrange.range));
        }
        sets
    }
}

/// The live lanes at one point, and their pressure. Reuse one: starting over costs only what was live.
#[derive(Default)]
pub struct Tracker {
    live: LiveSet,
    /// One more than each register's position in `live`; 0 if it is not there.
    positions: IdVec<VirtReg, u32>,
    pressure: Pressure,
}

impl Tracker {
    /// Starts over with just these lanes live.
    pub fn reset(&mut self, function: &Function, live: &[(VirtReg, LaneMask)]) {
        self.live.drain(..).for_each(|(reg, _)| self.positions[reg] = 0);
        self.pressure = Pressure::default();
        live.iter().for_each(|&(reg, lanes)| self.set(function, reg, lanes));
    }

    #[inline]
    pub fn pressure(&self) -> Pressure {
        self.pressure
    }

    pub fn live_set(&self) -> LiveSet {
        let mut live = self.live.clone();
        live.sort_unstable();
        live
    }

    #[inline]
    pub fn lanes(&self, reg: VirtReg) -> LaneMask {
        match self.positions.get(reg) {
            None | Some(0) => LaneMask::NONE,
            Some(&position) => self.live[position as usize - 1].1,
        }
    }

    /// Makes exactly `lanes` of a register live.
    #[inline]
    pub fn set(&mut self, function: &Function, reg: VirtReg, lanes: LaneMask) {
        let old = self.lanes(reg);
        if old == lanes {
            return;
        }
        self.pressure.change(function.class(reg), old, lanes);
        if old.is_empty() {
            self.live.push((reg, lanes));
            *self.positions.grown_to(reg) = self.live.len() as u32;
        } else if lanes.any() {
            self.live[self.positions[reg] as usize - 1].1 = lanes;
        } else {
            let position = std::mem::take(&mut self.positions[reg]);
            self.live.swap_remove(position as usize - 1);
            if let Some(&(moved, _)) = self.live.get(position as usize - 1) {
                self.positions[moved] = position;
            }
        }
    }

    /// Steps from just after an instruction, or the first of a bundle, to just before it.
    ///
    /// Returns the highest pressure on the way. A result may take the register of an input, unless it is early-clobber.
    pub fn step_up(&mut self, liveness: &Liveness, inst: Inst) -> Pressure {
        let (function, after) = (inst.function, self.pressure);
        let Some(slot) = liveness.slots.find(inst.id) else { return after };
        let (mut late, mut early) = (Pressure::default(), Pressure::default());
        for (reg, def) in virtual_operands(inst).filter(|(_, operand)| operand.is_def()) {
            let written = named_lanes(function, reg, def);
            (if def.is_early_clobber() { &mut early } else { &mut late }).change(
                function.class(reg),
                LaneMask::NONE,
                written,
            );
            self.set(function, reg, self.lanes(reg) & !written);
        }
        let writing = self.pressure + late + early;
        for (reg, read) in virtual_operands(inst).filter(|(_, operand)| operand.is_use() && operand.reads()) {
            let interval = &liveness.intervals[reg];
            let defined = if interval.has_subranges() { interval.lanes_at(slot, LaneMask::ALL) } else { LaneMask::ALL };
            self.set(function, reg, self.lanes(reg) | named_lanes(function, reg, read) & defined);
        }
        after.max(writing).max(self.pressure + early)
    }

    /// Steps from just before an instruction, or the first of a bundle, to just after it.
    ///
    /// Returns the pressure of its inputs and results together, which is how llc's scheduler counts.
    pub fn step_down(&mut self, liveness: &Liveness, inst: Inst) -> Pressure {
        let function = inst.function;
        let Some(slot) = liveness.slots.find(inst.id) else { return self.pressure };
        for (reg, def) in virtual_operands(inst).filter(|(_, operand)| operand.is_def()) {
            self.set(function, reg, self.lanes(reg) | named_lanes(function, reg, def));
        }
        let during = self.pressure;
        for (reg, _) in virtual_operands(inst).filter(|(_, operand)| operand.is_def() || operand.reads()) {
            self.set(function, reg, self.lanes(reg) & liveness.lanes_at(function, reg, slot.dead()));
        }
        during
    }
}

#[inline]
fn virtual_operands(inst: Inst<'_>) -> impl Iterator<Item = (VirtReg, RegOperand)> {
    inst.regs().filter_map(|operand| Some((operand.reg.virt()?, operand)))
}

#[inline]
fn named_lanes(function: &Function, reg: VirtReg, operand: RegOperand) -> LaneMask {
    if operand.sub.is_some() { operand.sub.lanes() } else { function.lanes(reg) }
}

//! The values that a region's instructions read and write, lane by lane.
//!
//! Every order that the graph allows has the same values with the same readers. So this says what is live in any of
//! them, and the live intervals are only asked about the region's two ends.

use super::graph::{Graph, Node};
use super::region::Region;
use super::units::UnitRanges;
use crate::analysis::{Liveness, Pressure, Slot};
use crate::mir::{Function, IdVec, Inst, RegFlags, RegOperand, VirtReg};
use crate::target::{LaneMask, RegClass, RegUnit};
use std::ops::Range;

/// The numbers of llc's pressure sets for SGPRs and for VGPRs.
const PRESSURE_SETS: [usize; 2] = [0, 2];
pub const UNIT_LANE: LaneMask = LaneMask(1);

/// SGPRs, then VGPRs.
pub type Weight = [i32; 2];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Virtual(VirtReg, RegClass),
    Unit(RegUnit),
}

/// A virtual register, or an allocatable register unit, that the region names.
pub struct Register {
    pub holder: Holder,
    pub weight: Weight,
    pub at_entry: LaneMask,
    pub at_exit: LaneMask,
    pub last_reader: Option<Node>,
    pub is_written_in_parts: bool,
    /// In [`Values::parts`].
    parts: Range<u32>,
}

/// What one def, or the code before the region, put in lanes that are always written together.
#[derive(Clone, Copy)]
pub struct Value {
    pub lanes: LaneMask,
    pub readers: u32,
    pub last_reader: Node,
    pub is_live_out: bool,
}

/// What one node does to one register.
#[derive(Clone, Default)]
pub struct Touch {
    /// In [`Values::registers`].
    pub register: u32,
    pub is_use: bool,
    /// Whether an early-clobber def is tied to the use.
    pub is_read_early: bool,
    /// The lanes that it reads and that hold a value.
    pub read: LaneMask,
    pub written: LaneMask,
    /// Written by defs that are not marked dead.
    pub meant: LaneMask,
    /// Written and then needed.
    pub produced: LaneMask,
    /// Whether a def names a part, or is marked as if it did.
    pub writes_part: bool,
    ends_other_lanes: bool,
    inputs: Range<u32>,
    outputs: Range<u32>,
}

#[derive(Default)]
pub struct Values {
    pub registers: Vec<Register>,
    pub values: Vec<Value>,
    touches: Vec<Touch>,
    /// Where each node's touches start, and where the last one's end.
    starts: Vec<u32>,
    /// The values that touches read.
    inputs: Vec<u32>,
    /// Lanes that are always written together, with their latest value.
    parts: Vec<(LaneMask, Option<u32>)>,
    /// One more than the position in `registers`; 0 for none.
    virtual_positions: IdVec<VirtReg, u32>,
    unit_positions: Vec<(RegUnit, u32)>,
}

/// Where [`Values`] learns what is live at the ends of a region.
pub struct Surroundings<'a> {
    pub function: &'a Function,
    pub liveness: &'a mut Liveness,
    pub units: &'a mut UnitRanges,
    pub region: Region,
}

fn span<'a, T>(items: &'a [T], range: &Range<u32>) -> &'a [T] {
    &items[range.start as usize..range.end as usize]
}

fn weight(each: u32, sets: impl Iterator<Item = usize>) -> Weight {
    let members = sets.fold(0u32, |members, set| members | 1 << set);
    PRESSURE_SETS.map(|set| (each * (members >> set & 1)) as i32)
}

impl Values {
    pub fn of(&self, node: Node) -> &[Touch] {
        span(&self.touches, &(self.starts[node as usize]..self.starts[node as usize + 1]))
    }

    /// Positions in [`Values::values`].
    pub fn inputs(&self, touch: &Touch) -> &[u32] {
        span(&self.inputs, &touch.inputs)
    }

    pub fn rebuild(&mut self, graph: &Graph, around: &mut Surroundings) {
        for register in self.registers.drain(..) {
            if let Holder::Virtual(reg, _) = register.holder {
                self.virtual_positions[reg] = 0;
            }
        }
        self.unit_positions.clear();
        self.values.clear();
        self.touches.clear();
        self.inputs.clear();
        self.parts.clear();
        self.starts.clear();
        self.starts.push(0);
        let ends = (around.region.entry_slot(&around.liveness.slots), around.region.exit_slot(&around.liveness.slots));
        for node in 0..=graph.exit() {
            let first = self.touches.len();
            for member in graph.inst(node).into_iter().flat_map(|head| around.function.inst(head).bundle()) {
                member.regs().for_each(|operand| self.note_operand(around, ends, first, member, operand));
            }
            (first..self.touches.len()).for_each(|touch| self.follow_values(node, touch));
            self.starts.push(self.touches.len() as u32);
        }
        self.find_needed_values();
    }

    #[inline]
    fn note_operand(
        &mut self,
        around: &mut Surroundings,
        ends: (Slot, Slot),
        first: usize,
        inst: Inst,
        operand: RegOperand,
    ) {
        if operand.is_use() && !operand.reads() {
            return;
        }
        if let Some(reg) = operand.reg.virt() {
            let register = self.virtual_register(around, ends, reg);
            let touch = self.touch(first, register, operand, inst.function.lanes(reg) & operand.sub.lanes());
            let tied_def = operand.tied_to().and_then(|def| inst.reg(def));
            touch.is_read_early |= operand.is_use() && tied_def.is_some_and(RegOperand::is_early_clobber);
        } else if let Some(reg) = operand.reg.phys().filter(|&reg| inst.function.is_allocatable(reg)) {
            for &unit in reg.units().iter().filter(|unit| unit.pressure_sets().next().is_some()) {
                let register = self.unit_register(around, ends, unit);
                self.touch(first, register, operand, UNIT_LANE);
            }
        }
    }

    #[inline]
    fn touch(&mut self, first: usize, register: u32, operand: RegOperand, lanes: LaneMask) -> &mut Touch {
        let known = (first..self.touches.len()).find(|&position| self.touches[position].register == register);
        let position = known.unwrap_or_else(|| {
            self.touches.push(Touch { register, ..Touch::default() });
            self.touches.len() - 1
        });
        let touch = &mut self.touches[position];
        if operand.is_use() {
            (touch.is_use, touch.read) = (true, touch.read | lanes);
        } else {
            touch.written |= lanes;
            touch.meant |= if operand.is_dead() { LaneMask::NONE } else { lanes };
            touch.writes_part |= operand.sub.is_some() || operand.is_undef();
            touch.ends_other_lanes |= operand.has(RegFlags::UNDEF);
        }
        touch
    }

    #[inline]
    fn virtual_register(&mut self, around: &Surroundings, (entry, exit): (Slot, Slot), reg: VirtReg) -> u32 {
        if *self.virtual_positions.grown_to(reg) == 0 {
            let (class, interval) = (around.function.class(reg), &around.liveness.intervals[reg]);
            let whole = (!interval.has_subranges()).then_some((class.lanes(), &interval.main));
            let parts = interval.subranges.iter().map(|subrange| (subrange.lanes, &subrange.range)).chain(whole);
            let parts = parts.map(|(lanes, range)| (lanes, range.is_live_at(entry), range.is_live_at(exit)));
            let holder = Holder::Virtual(reg, class);
            self.virtual_positions[reg] =
                1 + self.add_register(holder, weight(class.weight(), class.pressure_sets()), parts);
        }
        self.virtual_positions[reg] - 1
    }

    fn unit_register(&mut self, around: &mut Surroundings, (entry, exit): (Slot, Slot), unit: RegUnit) -> u32 {
        match self.unit_positions.binary_search_by_key(&unit, |known| known.0) {
            Ok(position) => self.unit_positions[position].1,
            Err(position) => {
                let range = around.units.range(around.function, around.liveness, unit);
                let part = [(UNIT_LANE, range.is_live_at(entry), range.is_live_at(exit))];
                let register = self.add_register(Holder::Unit(unit), weight(unit.weight(), unit.pressure_sets()), part);
                self.unit_positions.insert(position, (unit, register));
                register
            }
        }
    }

    /// Each part comes with whether it is live at the entry and at the exit.
    fn add_register(
        &mut self,
        holder: Holder,
        weight: Weight,
        parts: impl IntoIterator<Item = (LaneMask, bool, bool)>,
    ) -> u32 {
        let (first, mut at_entry, mut at_exit) = (self.parts.len() as u32, LaneMask::NONE, LaneMask::NONE);
        for (lanes, enters, leaves) in parts {
            let value = enters.then(|| self.add_value(lanes));
            self.parts.push((lanes, value));
            at_entry |= if enters { lanes } else { LaneMask::NONE };
            at_exit |= if leaves { lanes } else { LaneMask::NONE };
        }
        self.registers.push(Register {
            holder,
            weight,
            at_entry,
            at_exit,
            last_reader: None,
            is_written_in_parts: false,
            parts: first..self.parts.len() as u32,
        });
        self.registers.len() as u32 - 1
    }

    fn add_value(&mut self, lanes: LaneMask) -> u32 {
        self.values.push(Value { lanes, readers: 0, last_reader: 0, is_live_out: false });
        self.values.len() as u32 - 1
    }

    /// Turns the lanes that a touch names into the values that it reads and writes.
    fn follow_values(&mut self, node: Node, position: usize) {
        let mut touch = self.touches[position].clone();
        let (named_read, named_written) = (std::mem::take(&mut touch.read), touch.written);
        (touch.inputs.start, touch.outputs.start) = (self.inputs.len() as u32, self.values.len() as u32);
        for part in self.registers[touch.register as usize].parts.clone() {
            let (lanes, mut latest) = self.parts[part as usize];
            let keeps_some = lanes.overlaps(named_written) && !named_written.contains(lanes) && !touch.ends_other_lanes;
            if let Some(input) = latest.filter(|_| lanes.overlaps(named_read) || keeps_some) {
                let value = &mut self.values[input as usize];
                (value.readers, value.last_reader) = (value.readers + 1, node);
                self.inputs.push(input);
                touch.read |= lanes;
                self.registers[touch.register as usize].last_reader = Some(node);
            }
            if lanes.overlaps(named_written) {
                latest = Some(self.add_value(lanes));
                touch.written |= lanes;
            } else if touch.ends_other_lanes {
                latest = None;
            }
            self.parts[part as usize].1 = latest;
        }
        (touch.inputs.end, touch.outputs.end) = (self.inputs.len() as u32, self.values.len() as u32);
        self.registers[touch.register as usize].is_written_in_parts |= touch.writes_part;
        self.touches[position] = touch;
    }

    fn find_needed_values(&mut self) {
        for register in &self.registers {
            for &(lanes, latest) in span(&self.parts, &register.parts) {
                if let Some(latest) = latest.filter(|_| register.at_exit.overlaps(lanes)) {
                    self.values[latest as usize].is_live_out = true;
                }
            }
        }
        for touch in &mut self.touches {
            let needed =
                span(&self.values, &touch.outputs).iter().filter(|value| value.readers > 0 || value.is_live_out);
            touch.produced = needed.fold(LaneMask::NONE, |lanes, value| lanes | value.lanes);
        }
    }
}

/// The lanes that are live below the nodes that were placed so far, from the top down.
#[derive(Default)]
pub struct Descent {
    /// By register.
    pub live: Vec<LaneMask>,
    /// By value.
    readers_left: Vec<u32>,
}

impl Descent {
    pub fn reset(&mut self, values: &Values) {
        self.live.clear();
        self.live.extend(values.registers.iter().map(|register| register.at_entry));
        self.readers_left.clear();
        self.readers_left.extend(values.values.iter().map(|value| value.readers));
    }

    /// The lanes whose last read this would be, if it came next.
    #[inline]
    pub fn last_reads(&self, values: &Values, touch: &Touch) -> LaneMask {
        let last = values.inputs(touch).iter().filter(|&&input| self.readers_left[input as usize] == 1);
        let ending = last.map(|&input| &values.values[input as usize]).filter(|value| !value.is_live_out);
        ending.fold(LaneMask::NONE, |lanes, value| lanes | value.lanes)
    }

    #[inline]
    pub fn pass(&mut self, values: &Values, touch: &Touch) {
        let ended = self.last_reads(values, touch) | touch.written;
        values.inputs(touch).iter().for_each(|&input| self.readers_left[input as usize] -= 1);
        let live = &mut self.live[touch.register as usize];
        *live = *live & !ended | touch.produced;
    }

    /// The highest pressure of an order, counting each instruction's inputs and results together.
    pub fn peak(&mut self, values: &Values, at_entry: Pressure, order: impl Iterator<Item = Node>) -> Pressure {
        self.reset(values);
        let (mut pressure, mut peak) = (at_entry, at_entry);
        for node in order {
            let mut during = pressure;
            for touch in values.of(node) {
                let Holder::Virtual(_, class) = values.registers[touch.register as usize].holder else { continue };
                let before = self.live[touch.register as usize];
                self.pass(values, touch);
                let after = self.live[touch.register as usize];
                if !before.contains(touch.written) {
                    during.change(class, before, before | touch.written);
                }
                if before != after {
                    pressure.change(class, before, after);
                }
            }
            peak = peak.max(during);
        }
        peak
    }
}

//! Gives locations to the registers and spill slots that a function names.

use super::Lowering;
use crate::equiv::program::{Location, LocationInfo, Place};
use crate::equiv::value::{Constant, Value, View};
use crate::mir::{Bank, FrameIndex, Function, IdVec, Inst, RegOperand, SlotAccess, VirtReg};
use crate::target::{GcnFlags, OperandName, PhysReg, RegUnit};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

pub type Places = SmallVec<[Place; 4]>;

/// A generic register may be wider than any class; the rest of it is not followed.
const MOST_DWORDS: u64 = 255;

#[derive(Default)]
pub struct Names {
    first_of_virtual: IdVec<VirtReg, Option<Location>>,
    /// By the dword's first unit.
    pub physical_dwords: FxHashMap<RegUnit, Location>,
    physical: FxHashMap<PhysReg, Places>,
    slots: FxHashMap<(FrameIndex, usize), Location>,
    /// The objects, other than fixed ones, whose address something other than a spill uses, in order.
    pub addressed: Vec<FrameIndex>,
}

/// The slot and register of a spill or reload of a whole slot.
pub fn spill_access(inst: Inst) -> Option<SlotAccess> {
    let access = inst.opcode().is(GcnFlags::SPILL).then(|| inst.slot_load().or(inst.slot_store()))??;
    inst.named(OperandName::OFFSET).is_none_or(|offset| offset.as_imm() == Some(0)).then_some(access)
}

impl Names {
    pub fn new(function: &Function) -> Names {
        let mut addressed = Vec::new();
        if !function.header.frame.objects.is_empty() {
            let others = function.all_insts().filter(|&inst| !inst.is_debug() && spill_access(inst).is_none());
            addressed.extend(others.flat_map(|inst| inst.operands().iter().filter_map(|operand| operand.as_frame())));
            addressed.retain(|index| !index.is_fixed());
            addressed.sort_unstable();
            addressed.dedup();
        }
        Names { first_of_virtual: IdVec::filled(function.virt_reg_count(), None), addressed, ..Names::default() }
    }
}

impl Lowering<'_, '_> {
    pub fn add_location(&mut self, is_vector: bool, on_entry: Value) -> Location {
        self.program.locations.push(LocationInfo { is_vector, on_entry })
    }

    /// Makes the locations that have fixed numbers.
    pub fn add_fixed_locations(&mut self) {
        self.add_location(false, Value::UNDEFINED);
        let memory = self.graph.constant(Constant::Entry(u16::MAX));
        self.add_location(false, memory);
        self.physical_places(PhysReg::EXEC_LO);
        self.physical_places(PhysReg::EXEC_HI);
        Location::SCRATCH.iter().for_each(|_| _ = self.add_location(false, Value::UNDEFINED));
        if self.function.subtarget.is_wave32() {
            self.program.locations[Location::EXEC[1]].on_entry = self.graph.constant(Constant::Word(0));
        }
    }

    /// The dwords that an operand names, lowest first. None for `$noreg`.
    pub fn places(&mut self, operand: RegOperand) -> Places {
        let Some(reg) = operand.reg.virt() else {
            let reg = operand.reg.phys().and_then(|reg| reg.part(operand.sub));
            return reg.map(|reg| self.physical_places(reg)).unwrap_or_default();
        };
        let (first, bits) = self.virtual_extent(reg);
        let (offset, size) = match operand.sub.is_some() {
            true => (operand.sub.offset_bits(), operand.sub.size_bits()),
            false => (0, bits),
        };
        let dword = |index: u32| Location::new(first.index() + index as usize);
        match size {
            _ if offset + size > bits.next_multiple_of(32) => Places::new(),
            16 => smallvec![Place { location: dword(offset / 32), half: half(offset % 32 != 0) }],
            _ => (offset / 32..(offset + size).div_ceil(32)).map(|index| dword(index).into()).collect(),
        }
    }

    fn virtual_extent(&mut self, reg: VirtReg) -> (Location, u32) {
        let info = self.function.virt_reg(reg);
        let bits = info.class.map_or(info.ty.bits().min(32 * MOST_DWORDS) as u32, |class| class.size_bits()).max(1);
        if let Some(first) = self.names.first_of_virtual[reg] {
            return (first, bits);
        }
        let is_vector =
            info.class.map_or(matches!(info.bank, Some(Bank::Vgpr | Bank::Agpr)), |class| class.has_vector_registers());
        let first = Location::new(self.program.locations.len());
        (0..bits.div_ceil(32)).for_each(|_| _ = self.add_location(is_vector, Value::UNDEFINED));
        self.names.first_of_virtual[reg] = Some(first);
        (first, bits)
    }

    pub fn physical_places(&mut self, reg: PhysReg) -> Places {
        if let Some(places) = self.names.physical.get(&reg) {
            return places.clone();
        }
        let is_vector = reg.is_vgpr() || reg.is_agpr();
        let places: Places = match *reg.units() {
            [unit] if reg.is_high_half() => {
                let low = RegUnit::from_index(unit.index() - 1).unwrap_or(unit);
                smallvec![Place { location: self.physical_dword(low, is_vector), half: View::HIGH }]
            }
            [unit] if reg.size_bits() == 16 => {
                smallvec![Place { location: self.physical_dword(unit, is_vector), half: View::LOW }]
            }
            _ => {
                let mut lows: Vec<_> = reg.units_with_lanes().filter(|(unit, _)| !unit.root().is_high_half()).collect();
                lows.sort_by_key(|&(_, lanes)| lanes);
                lows.into_iter().map(|(unit, _)| self.physical_dword(unit, is_vector).into()).collect()
            }
        };
        self.names.physical.insert(reg, places.clone());
        places
    }

    fn physical_dword(&mut self, unit: RegUnit, is_vector: bool) -> Location {
        if let Some(&location) = self.names.physical_dwords.get(&unit) {
            return location;
        }
        let on_entry = self.graph.constant(Constant::Entry(unit.index() as u16));
        let location = self.add_location(is_vector, on_entry);
        self.names.physical_dwords.insert(unit, location);
        location
    }

    /// The address of an object. Numbers change when a file is printed and read, so they do not name it.
    pub fn stack_object(&mut self, index: FrameIndex) -> Value {
        let object = &self.function.header.frame[index];
        match index.is_fixed() {
            true => self.graph.symbol("%fixed-stack", object.offset),
            false => {
                let position = self.names.addressed.partition_point(|&other| other < index);
                self.graph.constant(Constant::Object { position: position as u32, size: object.size })
            }
        }
    }

    /// The dwords of a slot that a register with these places is spilled to.
    pub fn slot_places(&mut self, slot: FrameIndex, register: &[Place]) -> Places {
        let dword = |(index, &place): (usize, &Place)| {
            let key = (slot, index);
            let known = self.names.slots.get(&key).copied();
            let location = known.unwrap_or_else(|| self.add_location(self.program.is_vector(place), Value::UNDEFINED));
            self.names.slots.insert(key, location);
            Place { location, half: if place.half.is_empty() { place.half } else { View::LOW } }
        };
        register.iter().enumerate().map(dword).collect()
    }
}

pub fn half(is_high: bool) -> View {
    if is_high { View::HIGH } else { View::LOW }
}

//! What keeps a virtual register out of a physical one, by register unit and lane.

use super::Occupants;
use crate::analysis::{LiveInterval, LiveRange, Liveness, Slot};
use crate::mir::{BlockId, Function, Inst, Operand, RegOperand, VirtReg};
use crate::target::{LaneMask, Opcode, PhysReg, RegUnit, UnitSet};
use smallvec::SmallVec;

const LOW_HALVES: u64 = 0x5555_5555_5555_5555;

pub struct Matrix {
    /// For each unit, its position in `occupants`. Position 0 stays empty.
    positions: Vec<u16>,
    occupants: Vec<Occupants>,
    /// Whether nothing in the function names half a dword, so that each high half fares as its low half does.
    halves_agree: bool,
    /// The units that the code names or receives. No other allocatable unit has a range of its own.
    named: UnitSet,
    /// The distinct masks that the register last asked about is live across.
    masks: Option<(VirtReg, SmallVec<[Operand; 2]>)>,
}

impl Matrix {
    pub fn new(function: &Function, liveness: &Liveness) -> Matrix {
        let splits_dword = |lanes: LaneMask| (lanes.0 ^ lanes.0 >> 1) & LOW_HALVES != 0;
        let has_halves = |(reg, interval): (VirtReg, &LiveInterval)| {
            function.virt_reg(reg).class.is_some_and(|class| class.size_bits() == 16)
                || interval.subranges.iter().any(|subrange| splits_dword(subrange.lanes))
        };
        let receives = |&block: &BlockId| Some(block) == function.entry() || function.block(block).is_landing_pad;
        let arriving = function.blocks().filter(receives).flat_map(|block| &function.block(block).live_ins);
        let (mut named, mut names_half) = (UnitSet::EMPTY, false);
        for reg in function.mentioned_physical().chain(arriving.map(|live| live.reg)) {
            named.insert_reg(reg);
            names_half |= reg.size_bits() == 16;
        }
        Matrix {
            positions: vec![0; RegUnit::count()],
            occupants: vec![Occupants::default()],
            halves_agree: !names_half && !liveness.intervals.iter().any(has_halves),
            named,
            masks: None,
        }
    }

    /// How many units of a register each of its [`Matrix::units`] stands for: 2, or 1 if halves can differ.
    #[inline]
    pub fn unit_step(&self) -> usize {
        1 + usize::from(self.halves_agree)
    }

    /// The units of a register that can fare differently, in order.
    #[inline]
    pub fn units(&self, physical: PhysReg) -> impl Iterator<Item = RegUnit> + Clone + use<> {
        physical.units().iter().copied().step_by(self.unit_step())
    }

    /// Each of [`Matrix::units`] with the range that it would hold, but for those whose lanes are never live.
    #[inline]
    pub fn placed<'a>(
        &self,
        interval: &'a LiveInterval,
        physical: PhysReg,
    ) -> impl Iterator<Item = (RegUnit, &'a LiveRange)> + Clone + use<'a> {
        physical.units_with_lanes().step_by(self.unit_step()).filter_map(|(unit, lanes)| {
            let range =
                if interval.has_subranges() { &interval.subranges_in(lanes).next()?.range } else { &interval.main };
            Some((unit, range))
        })
    }

    #[inline]
    pub fn occupants(&self, unit: RegUnit) -> &Occupants {
        &self.occupants[usize::from(self.positions[unit.index()])]
    }

    /// Whether any virtual register occupies a part of it.
    pub fn is_used(&self, physical: PhysReg) -> bool {
        self.units(physical).any(|unit| !self.occupants(unit).is_empty())
    }

    pub(super) fn insert(&mut self, reg: VirtReg, interval: &LiveInterval, physical: PhysReg) {
        for (unit, range) in self.placed(interval, physical) {
            if self.positions[unit.index()] == 0 {
                let sharing = self.unit_step().min(physical.units().len());
                self.positions[unit.index()..][..sharing].fill(self.occupants.len() as u16);
                self.occupants.push(Occupants::default());
            }
            self.occupants[usize::from(self.positions[unit.index()])].insert(reg, interval.weight, range);
        }
    }

    pub(super) fn remove(&mut self, reg: VirtReg, interval: &LiveInterval, physical: PhysReg) {
        for (unit, range) in self.placed(interval, physical) {
            self.occupants[usize::from(self.positions[unit.index()])].remove(reg, range);
        }
    }

    /// Call this after changing the interval of the register that was last asked about.
    pub fn forget_intervals(&mut self) {
        self.masks = None;
    }

    /// Whether nothing is in the way. It computes the ranges of units that it needs, which clears their kill flags.
    #[inline]
    pub fn is_free(
        &mut self,
        function: &mut Function,
        liveness: &mut Liveness,
        reg: VirtReg,
        physical: PhysReg,
    ) -> bool {
        !self.is_clobbered(function, liveness, reg, physical)
            && !self.meets_named_unit(function, liveness, reg, physical)
            && !self.meets_occupant(&liveness.intervals[reg], physical)
    }

    /// The distinct register masks that `reg` is live across.
    #[inline]
    pub fn masks_across(&mut self, liveness: &Liveness, reg: VirtReg) -> &[Operand] {
        if liveness.masks.is_empty() {
            return &[];
        }
        self.masks.take_if(|(known, _)| *known != reg);
        let (_, masks) = self.masks.get_or_insert_with(|| {
            let mut distinct = SmallVec::new();
            for mask in liveness.masks_across(&liveness.intervals[reg].main) {
                distinct.extend((!distinct.contains(&mask)).then_some(mask));
            }
            (reg, distinct)
        });
        masks
    }

    /// Whether `reg` is live across a call that does not preserve `physical`.
    #[inline]
    pub fn is_clobbered(&mut self, function: &Function, liveness: &Liveness, reg: VirtReg, physical: PhysReg) -> bool {
        let mut preserved = self.masks_across(liveness, reg).iter().filter_map(|&mask| function.preserved_by(mask));
        preserved.any(|preserved| !preserved.contains(physical))
    }

    /// Whether the code keeps another value in `physical` while `reg` is live. A copy between the two is the same value.
    #[inline]
    pub fn meets_named_unit(
        &self,
        function: &mut Function,
        liveness: &mut Liveness,
        reg: VirtReg,
        physical: PhysReg,
    ) -> bool {
        self.named.touches(physical) && self.meets_range_of_unit(function, liveness, reg, physical)
    }

    /// Whether the unit may have a range of its own.
    pub fn is_named(&self, unit: RegUnit) -> bool {
        self.named.contains(unit)
    }

    fn meets_range_of_unit(
        &self,
        function: &mut Function,
        liveness: &mut Liveness,
        reg: VirtReg,
        physical: PhysReg,
    ) -> bool {
        if liveness.intervals[reg].main.is_empty() {
            return false;
        }
        for (unit, lanes) in physical.units_with_lanes().step_by(self.unit_step()) {
            let interval = &liveness.intervals[reg];
            let subrange = interval.subranges.iter().position(|subrange| subrange.lanes.overlaps(lanes));
            if !self.is_named(unit) || interval.has_subranges() && subrange.is_none() {
                continue;
            }
            liveness.ensure_unit(function, unit);
            let interval = &liveness.intervals[reg];
            let range = subrange.map_or(&interval.main, |position| &interval.subranges[position].range);
            let is_same_value = |start: Slot| {
                let inst = liveness.slots.inst_at(start).filter(|_| !start.is_base());
                inst.is_some_and(|inst| copies_between(function.inst(inst), reg, physical))
            };
            if !range.overlap_starts(&liveness.units[&unit]).all(is_same_value) {
                return true;
            }
        }
        false
    }

    #[inline]
    pub fn meets_occupant(&self, interval: &LiveInterval, physical: PhysReg) -> bool {
        if interval.has_subranges() {
            return self.placed(interval, physical).any(|(unit, range)| self.occupants(unit).overlaps(range));
        }
        physical.units().chunks(self.unit_step()).any(|units| self.occupants(units[0]).overlaps(&interval.main))
    }

    /// The lanes of `physical` that a virtual register occupies somewhere from `start` up to `end`.
    pub fn occupied_lanes(&self, start: Slot, end: Slot, physical: PhysReg) -> LaneMask {
        let occupied = physical.units_with_lanes().filter(|&(unit, _)| self.occupants(unit).overlaps_span(start, end));
        occupied.fold(LaneMask::NONE, |all, (_, lanes)| all | lanes)
    }
}

/// Whether `inst` would copy a register to itself if `reg` were given `physical`.
fn copies_between(inst: Inst, reg: VirtReg, physical: PhysReg) -> bool {
    let operands = match inst.opcode() {
        Opcode::COPY => inst.copy_operands(),
        Opcode::SUBREG_TO_REG => {
            let place = inst.operands().get(3).and_then(|place| place.as_sub_index());
            inst.reg(0).zip(place).map(|(to, place)| to.part(to.sub.compose(place))).zip(inst.reg(2))
        }
        _ => None,
    };
    let coincide = |ours: RegOperand, theirs: RegOperand| {
        ours.reg == reg && theirs.reg.phys().is_some_and(|other| other.part(theirs.sub) == physical.part(ours.sub))
    };
    operands.is_some_and(|(to, from)| coincide(to, from) || coincide(from, to))
}

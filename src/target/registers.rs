//! Physical registers, the units that they are made of, and the sets of them that calls preserve.

use super::records::{MaskRecord, REGISTER_TRAITS, RegisterRecord, ShapeRecord, UnitRecord};
use super::tables::*;
use super::{LaneMask, RegClass, SubIndex};

table_id! {
    /// A register of the hardware, such as `$vgpr4_vgpr5`. Number 0 is `$noreg`.
    PhysReg, RegisterRecord, REGISTERS, REGISTERS_BY_NAME
}

impl PhysReg {
    pub const NONE: PhysReg = PhysReg(0);

    pub const fn from_number(number: u16) -> PhysReg {
        PhysReg(number)
    }

    pub fn sgpr(number: u32) -> PhysReg {
        RegClass::SGPR_32.members()[number as usize]
    }

    pub fn vgpr(number: u32) -> PhysReg {
        RegClass::VGPR_32.members()[number as usize]
    }

    /// Where a function finds the address to return to.
    pub fn return_address() -> PhysReg {
        RegClass::SGPR_64.members()[15]
    }

    fn shape(self) -> &'static ShapeRecord {
        &SHAPES[usize::from(self.record().shape)]
    }

    /// In rising order. Two registers overlap exactly when they share a unit.
    #[inline]
    pub fn units(self) -> &'static [RegUnit] {
        self.record().units.of(&UNIT_LISTS)
    }

    pub fn units_with_lanes(self) -> impl Iterator<Item = (RegUnit, LaneMask)> + Clone {
        let lanes = self.shape().unit_lanes.of(&BIT_LISTS);
        self.units().iter().zip(lanes).map(|(&unit, &lanes)| (unit, LaneMask(lanes)))
    }

    pub fn overlaps(self, other: PhysReg) -> bool {
        let (ours, theirs) = (self.units(), other.units());
        ours.first() <= theirs.last() && theirs.first() <= ours.last() && ours.iter().any(|unit| theirs.contains(unit))
    }

    /// Whether `other` is this register or a part of it.
    pub fn contains(self, other: PhysReg) -> bool {
        self == other || self.overlaps(other) && self.index_of(other).is_some()
    }

    /// The register itself for [`SubIndex::NONE`].
    pub fn part(self, index: SubIndex) -> Option<PhysReg> {
        let distance = self.shape().distances.of(&NUMBER_LISTS)[index.index()];
        (distance != 0 || index.is_none()).then(|| PhysReg(self.0.wrapping_add(distance)))
    }

    /// Every proper part, in LLVM's order.
    pub fn subs(self) -> impl Iterator<Item = (SubIndex, PhysReg)> + Clone {
        let indices = self.shape().indices.of(&NUMBER_LISTS).iter().map(|&index| SubIndex(index));
        indices.filter_map(move |index| Some((index, self.part(index)?)))
    }

    pub fn index_of(self, part: PhysReg) -> Option<SubIndex> {
        self.subs().find(|&(_, sub)| sub == part).map(|(index, _)| index)
    }

    /// Every other register that contains this one, by rising number.
    pub fn supers(self) -> impl Iterator<Item = PhysReg> {
        let holders = self.units().first().map_or(&[][..], |unit| unit.holders());
        let last = self.units().last().copied();
        let is_wider = move |holder: &PhysReg| holder.units().len() > self.units().len();
        holders.iter().copied().filter(is_wider).filter(move |holder| holder.units().last().copied() >= last)
    }

    /// The member of `class` whose part `index` is this register.
    pub fn super_in(self, index: SubIndex, class: RegClass) -> Option<PhysReg> {
        let holders = self.units().first()?.holders().iter();
        holders.copied().find(|&whole| whole != self && class.contains(whole) && whole.part(index) == Some(self))
    }

    /// The number of its first dword within its bank.
    pub fn hardware_index(self) -> u32 {
        u32::from(self.record().encoding & 0x3ff)
    }

    pub fn is_high_half(self) -> bool {
        self.record().encoding & 1 << 12 != 0
    }

    /// The plain class of its bank and width.
    pub fn base_class(self) -> Option<RegClass> {
        RegClass::from_index(self.record().base_class.into())
    }

    /// The smallest class that holds it.
    pub fn minimal_class(self) -> Option<RegClass> {
        RegClass::from_index(self.record().minimal_class.into())
    }

    pub fn size_bits(self) -> u32 {
        self.minimal_class().map_or(0, RegClass::size_bits)
    }

    pub fn is_sgpr(self) -> bool {
        self.base_class().is_some_and(RegClass::is_sgpr)
    }

    pub fn is_vgpr(self) -> bool {
        self.base_class().is_some_and(RegClass::is_vgpr)
    }

    pub fn is_agpr(self) -> bool {
        self.base_class().is_some_and(RegClass::is_agpr)
    }

    /// Whether it has one value on all hardware, as `$sgpr_null` does.
    pub fn is_constant(self) -> bool {
        has_trait(self.record().traits, &REGISTER_TRAITS, "constant")
    }

    pub fn is_in_allocatable_class(self) -> bool {
        has_trait(self.record().traits, &REGISTER_TRAITS, "allocatable")
    }

    /// Whether no instruction can name it, as with the high half of an SGPR.
    pub fn is_artificial(self) -> bool {
        has_trait(self.record().traits, &REGISTER_TRAITS, "artificial")
    }

    pub fn has_dwarf_number(self) -> bool {
        has_trait(self.record().traits, &REGISTER_TRAITS, "dwarf")
    }
}

table_id! {
    /// The smallest piece of a register that can be live alone: half a dword, or a flag.
    RegUnit, UnitRecord, UNITS
}

impl RegUnit {
    /// The register that is just this unit.
    pub fn root(self) -> PhysReg {
        PhysReg(self.record().root)
    }

    pub fn name(self) -> &'static str {
        self.root().name()
    }

    /// Every register that has this unit, by rising number.
    pub fn holders(self) -> &'static [PhysReg] {
        self.record().holders.of(&REGISTER_LISTS)
    }

    pub fn weight(self) -> u32 {
        self.record().weight.into()
    }

    pub fn pressure_sets(self) -> impl Iterator<Item = usize> {
        set_bits([self.record().pressure_sets.into()])
    }
}

/// The names of the pressure sets, by the numbers that units and classes give.
pub fn pressure_set_names() -> impl ExactSizeIterator<Item = &'static str> {
    PRESSURE_SETS.iter().map(|name| name.text())
}

table_id! {
    /// A named set of registers that a call preserves, such as `csr_amdgpu`.
    RegMask, MaskRecord, MASKS
}

impl RegMask {
    pub fn name(self) -> &'static str {
        self.record().name.text()
    }

    pub fn named(name: impl AsRef<[u8]>) -> Option<RegMask> {
        RegMask::all().find(|mask| mask.name().as_bytes() == name.as_ref())
    }

    pub fn preserved(self) -> RegBits<'static> {
        RegBits(self.record().preserved.of(&BIT_LISTS))
    }
}

/// A set of physical registers, with a bit for each register's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegBits<'a>(pub &'a [u64]);

impl RegBits<'_> {
    pub fn contains(self, reg: PhysReg) -> bool {
        has_bit(self.0, reg.index())
    }

    pub fn iter(self) -> impl Iterator<Item = PhysReg> {
        set_bits(self.0.iter().copied()).map(|reg| PhysReg(reg as u16))
    }
}

/// The registers that a function must save under one calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CalleeSaved(pub(super) u16);

impl CalleeSaved {
    pub fn registers(self) -> &'static [PhysReg] {
        CALLEE_SAVED[usize::from(self.0)].of(&REGISTER_LISTS)
    }
}

//! Register classes and how they relate. Classes are numbered so that each comes before its subclasses.

use super::records::{CLASS_TRAITS, ClassRecord, PartRecord};
use super::tables::*;
use super::{LaneMask, PhysReg, SubIndex};
use smallvec::SmallVec;

table_id! {
    /// A register class, such as `vreg_64`.
    RegClass, ClassRecord, CLASSES, CLASSES_BY_NAME
}

const HAS_VGPRS: u8 = 4;
const HAS_AGPRS: u8 = 8;
const HAS_SGPRS: u8 = 16;
const ALIGNMENT: u8 = 3;

impl RegClass {
    /// The name in mixed case, as in `VReg_64`.
    pub fn title(self) -> &'static str {
        CLASS_TITLES[self.index()].text()
    }

    pub fn size_bits(self) -> u32 {
        self.record().bits.into()
    }

    pub fn spill_bytes(self) -> u32 {
        self.record().spill_size.into()
    }

    pub fn spill_alignment(self) -> u32 {
        self.record().spill_alignment.into()
    }

    pub fn lanes(self) -> LaneMask {
        LaneMask(self.record().lanes)
    }

    /// In allocation order, reserved registers included.
    pub fn members(self) -> &'static [PhysReg] {
        self.record().members.of(&REGISTER_LISTS)
    }

    pub fn contains(self, reg: PhysReg) -> bool {
        let record = self.record();
        let bit = reg.index().checked_sub(usize::from(record.first_member_word) * 64);
        bit.is_some_and(|bit| has_bit(record.member_bits.of(&BIT_LISTS), bit))
    }

    pub fn is_allocatable(self) -> bool {
        has_trait(self.record().traits, &CLASS_TRAITS, "allocatable")
    }

    pub fn has_global_priority(self) -> bool {
        has_trait(self.record().traits, &CLASS_TRAITS, "global-priority")
    }

    /// Whether its registers have parts that do not overlap, so that liveness is tracked by lane.
    pub fn has_disjoint_parts(self) -> bool {
        has_trait(self.record().traits, &CLASS_TRAITS, "disjoint-parts")
    }

    pub fn is_base(self) -> bool {
        has_trait(self.record().traits, &CLASS_TRAITS, "base")
    }

    pub fn allocation_priority(self) -> u32 {
        self.record().priority.into()
    }

    /// `None` for a class that cannot be copied.
    pub fn copy_cost(self) -> Option<u32> {
        Some(self.record().copy_cost).filter(|&cost| cost != u8::MAX).map(u32::from)
    }

    /// The pressure that one register adds to each of the class's pressure sets.
    pub fn weight(self) -> u32 {
        self.record().weight
    }

    pub fn pressure_sets(self) -> impl Iterator<Item = usize> {
        set_bits([self.record().pressure_sets])
    }

    fn banks(self) -> u8 {
        self.record().flags & !ALIGNMENT
    }

    pub fn has_sgprs(self) -> bool {
        self.banks() & HAS_SGPRS != 0
    }

    pub fn has_vgprs(self) -> bool {
        self.banks() & HAS_VGPRS != 0
    }

    pub fn has_agprs(self) -> bool {
        self.banks() & HAS_AGPRS != 0
    }

    pub fn has_vector_registers(self) -> bool {
        self.has_vgprs() || self.has_agprs()
    }

    pub fn is_sgpr(self) -> bool {
        self.banks() == HAS_SGPRS
    }

    pub fn is_vgpr(self) -> bool {
        self.banks() == HAS_VGPRS
    }

    pub fn is_agpr(self) -> bool {
        self.banks() == HAS_AGPRS
    }

    /// Whether it has both VGPRs and AGPRs, and nothing else.
    pub fn is_av(self) -> bool {
        self.banks() == HAS_VGPRS | HAS_AGPRS
    }

    /// The alignment of its tuples, in dwords.
    pub fn tuple_alignment(self) -> u32 {
        (self.record().flags & ALIGNMENT).into()
    }

    /// Whether `other` is this class or a subclass of it.
    pub fn includes(self, other: RegClass) -> bool {
        has_bit(&self.record().subclasses, other.index())
    }

    /// This class and its subclasses, larger ones first.
    pub fn subclasses(self) -> impl Iterator<Item = RegClass> {
        set_bits(self.record().subclasses).map(|class| RegClass(class as u16))
    }

    /// The largest class that both include.
    pub fn common_subclass(self, other: RegClass) -> Option<RegClass> {
        if self == other {
            return Some(self);
        }
        let both = self.record().subclasses.iter().zip(&other.record().subclasses).map(|(ours, theirs)| ours & theirs);
        set_bits(both).next().map(|class| RegClass(class as u16))
    }

    pub fn allocatable_subclass(self) -> Option<RegClass> {
        self.subclasses().find(|class| class.is_allocatable())
    }

    fn part(self, index: SubIndex) -> Option<&'static PartRecord> {
        let number = self.record().parts.of(&NUMBER_LISTS)[index.index()];
        (number != 0).then(|| &PARTS[usize::from(number)])
    }

    /// Whether every member has the part `index`.
    pub fn supports(self, index: SubIndex) -> bool {
        index.is_none() || self.part(index).is_some()
    }

    /// The largest subclass that supports `index`.
    pub fn subclass_with(self, index: SubIndex) -> Option<RegClass> {
        if self.supports(index) { Some(self) } else { self.subclasses().find(|class| class.supports(index)) }
    }

    /// The class of the part `index` of the members.
    pub fn part_class(self, index: SubIndex) -> Option<RegClass> {
        if index.is_none() { Some(self) } else { RegClass::from_index(self.part(index)?.class as usize) }
    }

    /// Whether the part `index` of every member is in `holder`.
    pub fn has_part_in(self, index: SubIndex, holder: RegClass) -> bool {
        if index.is_none() {
            return holder.includes(self);
        }
        self.part(index).is_some_and(|part| has_bit(&part.holders, holder.index()))
    }

    /// The largest subclass whose part `index` is always in `holder`.
    pub fn subclass_with_part_in(self, index: SubIndex, holder: RegClass) -> Option<RegClass> {
        self.subclasses().find(|class| class.has_part_in(index, holder))
    }

    /// The narrowest class that can hold a register of each class so that the two given parts coincide, with where
    /// each register then lies in it.
    pub fn common_container(
        first: (RegClass, SubIndex),
        second: (RegClass, SubIndex),
    ) -> Option<(RegClass, SubIndex, SubIndex)> {
        if first.0.size_bits() < second.0.size_bits() {
            return RegClass::common_container(second, first).map(|(class, second, first)| (class, first, second));
        }
        let (width, other_width) = (first.0.size_bits(), second.0.size_bits());
        let place = |offset: u32, bits: u32| SubIndex::with_extent(offset, bits);
        // How far the second register starts after the first.
        let lead = first.1.offset_bits() as i32 - second.1.offset_bits() as i32;
        let needed = (width as i32).max(lead + other_width as i32) - lead.min(0);
        let first_places = SubIndex::all().filter(|index| index.is_none() || index.size_bits() == width);
        let mut best: Option<(RegClass, SubIndex, SubIndex)> = None;
        for first_place in first_places.filter(|_| first.1.size_bits() == second.1.size_bits()) {
            let Some(offset) = first_place.offset_bits().checked_add_signed(lead) else { continue };
            for second_place in (offset == 0).then_some(SubIndex::NONE).into_iter().chain(place(offset, other_width)) {
                let holds_both = |class: &RegClass| {
                    class.has_part_in(first_place, first.0) && class.has_part_in(second_place, second.0)
                };
                let found = match (first_place, second_place) {
                    (SubIndex::NONE, _) => first.0.subclasses().find(holds_both),
                    (_, SubIndex::NONE) => second.0.subclasses().find(holds_both),
                    _ => RegClass::all().filter(|class| class.size_bits() as i32 >= needed).find(holds_both),
                };
                let Some(class) = found else { continue };
                if class.size_bits() as i32 <= needed {
                    return Some((class, first_place, second_place));
                }
                if best.is_none_or(|(other, ..)| class.size_bits() < other.size_bits()) {
                    best = Some((class, first_place, second_place));
                }
            }
        }
        best
    }

    /// Few indices of this class that together are exactly `lanes`, the widest first.
    pub fn covering_indices(self, lanes: LaneMask) -> Option<SmallVec<[SubIndex; 4]>> {
        let mut cover = SmallVec::new();
        let mut left = lanes;
        while left.any() {
            let inside = SubIndex::all().skip_while(|index| index.is_none());
            let inside = inside.filter(|&index| left.contains(index.lanes()) && self.supports(index));
            let widest = inside.min_by_key(|index| std::cmp::Reverse(index.lanes().count()))?;
            left &= !widest.lanes();
            cover.push(widest);
        }
        Some(cover)
    }

    /// The plain scalar class of a width.
    pub fn sgprs(bits: u32) -> Option<RegClass> {
        match bits {
            16 | 32 => Some(RegClass::SREG_32),
            64 => Some(RegClass::SREG_64),
            _ => RegClass::named(format!("sgpr_{bits}")),
        }
    }

    /// The plain VGPR class of a width, with even-aligned tuples or any.
    pub fn vgprs(bits: u32, aligned: bool) -> Option<RegClass> {
        match bits {
            1 => Some(RegClass::VREG_1),
            16 => Some(RegClass::VGPR_16),
            32 => Some(RegClass::VGPR_32),
            _ => RegClass::tuples("vreg", bits, aligned),
        }
    }

    pub fn agprs(bits: u32, aligned: bool) -> Option<RegClass> {
        match bits {
            16 => Some(RegClass::AGPR_LO16),
            32 => Some(RegClass::AGPR_32),
            _ => RegClass::tuples("areg", bits, aligned),
        }
    }

    /// The plain class of a width that has both VGPRs and AGPRs.
    pub fn vector_registers(bits: u32, aligned: bool) -> Option<RegClass> {
        RegClass::tuples("av", bits, aligned && bits > 32)
    }

    fn tuples(bank: &str, bits: u32, aligned: bool) -> Option<RegClass> {
        let mut digits = itoa::Buffer::new();
        let pieces = [bank, "_", digits.format(bits), if aligned { "_align2" } else { "" }];
        RegClass::named(pieces.into_iter().flat_map(str::bytes).collect::<SmallVec<[u8; 24]>>())
    }
}

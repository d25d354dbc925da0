//! Parts of a register: sets of 16-bit lanes, and the subregister indices that name them.

use super::records::IndexRecord;
use super::tables::*;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not};

/// Each dword has two bits: `subN` is `3 << 2N`, its high half the lower bit.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LaneMask(pub u64);

impl LaneMask {
    pub const NONE: LaneMask = LaneMask(0);
    pub const ALL: LaneMask = LaneMask(u64::MAX);

    pub fn any(self) -> bool {
        self.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn overlaps(self, other: LaneMask) -> bool {
        self.0 & other.0 != 0
    }

    pub fn contains(self, other: LaneMask) -> bool {
        other.0 & !self.0 == 0
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// How many dwords have a lane in the set.
    pub fn dwords(self) -> u32 {
        ((self.0 | self.0 >> 1) & 0x5555_5555_5555_5555).count_ones()
    }
}

macro_rules! set_operation {
    ($($operation:ident $method:ident $assigning:ident $assign:ident,)*) => {$(
        impl $operation for LaneMask {
            type Output = LaneMask;
            fn $method(self, other: LaneMask) -> LaneMask {
                LaneMask(self.0.$method(other.0))
            }
        }

        impl $assigning for LaneMask {
            fn $assign(&mut self, other: LaneMask) {
                self.0.$assign(other.0)
            }
        }
    )*};
}

set_operation! { BitAnd bitand BitAndAssign bitand_assign, BitOr bitor BitOrAssign bitor_assign, }

impl Not for LaneMask {
    type Output = LaneMask;
    fn not(self) -> LaneMask {
        LaneMask(!self.0)
    }
}

impl std::fmt::Debug for LaneMask {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:#x}", self.0)
    }
}

table_id! {
    /// A subregister index, such as `sub2_sub3`. [`SubIndex::NONE`] is the whole register.
    SubIndex, IndexRecord, INDICES, INDICES_BY_NAME
}

impl SubIndex {
    pub fn is_none(self) -> bool {
        self == SubIndex::NONE
    }

    pub fn is_some(self) -> bool {
        self != SubIndex::NONE
    }

    /// Every lane for [`SubIndex::NONE`].
    pub fn lanes(self) -> LaneMask {
        LaneMask(self.record().lanes)
    }

    pub fn offset_bits(self) -> u32 {
        self.record().offset
    }

    pub fn size_bits(self) -> u32 {
        self.record().size
    }

    pub fn with_extent(offset_bits: u32, size_bits: u32) -> Option<SubIndex> {
        let fits = offset_bits < 1024 && size_bits <= 1024;
        let index = fits.then(|| SubIndex(INDICES_BY_EXTENT[(offset_bits / 16 * 65 + size_bits / 16) as usize]));
        index.filter(|index| index.is_some())
    }

    /// The index of `count` dwords from dword `first` on.
    pub fn of_dwords(first: u32, count: u32) -> Option<SubIndex> {
        SubIndex::with_extent(first * 32, count * 32)
    }

    /// Part `inner` of this part, as a part of the whole. [`SubIndex::NONE`] if there is no such part.
    pub fn compose(self, inner: SubIndex) -> SubIndex {
        if self.is_none() || inner.is_none() {
            return self.max(inner);
        }
        SubIndex::with_extent(self.offset_bits() + inner.offset_bits(), inner.size_bits()).unwrap_or(SubIndex::NONE)
    }

    /// The lanes of the whole register that are the lanes `inner` of this part.
    pub fn lanes_in_whole(self, inner: LaneMask) -> LaneMask {
        LaneMask(inner.0 << self.lanes().0.trailing_zeros()) & self.lanes()
    }

    /// The lanes of this part that are among the lanes `whole` of the whole register.
    pub fn lanes_in_part(self, whole: LaneMask) -> LaneMask {
        LaneMask((whole & self.lanes()).0 >> self.lanes().0.trailing_zeros())
    }
}

impl Default for SubIndex {
    fn default() -> SubIndex {
        SubIndex::NONE
    }
}

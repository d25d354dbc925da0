//! Typed numbers for the things in a function, and vectors that they index.

use crate::target::PhysReg;
use std::marker::PhantomData;
use std::num::NonZeroU32;

/// A dense number, counted from 0.
pub trait Id: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares an [`Id`] whose `Option` takes no more room than itself.
#[macro_export]
macro_rules! dense_id {
    ($(#[$doc:meta])* $visibility:vis $kind:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $kind(std::num::NonZeroU32);

        impl $kind {
            #[inline]
            pub const fn new(index: usize) -> $kind {
                $kind(std::num::NonZeroU32::MIN.saturating_add(index as u32))
            }

            #[inline]
            pub const fn index(self) -> usize {
                (self.0.get() - 1) as usize
            }
        }

        impl $crate::mir::Id for $kind {
            #[inline]
            fn new(index: usize) -> $kind {
                $kind::new(index)
            }

            #[inline]
            fn index(self) -> usize {
                $kind::index(self)
            }
        }

        impl std::fmt::Debug for $kind {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                write!(formatter, concat!($prefix, "{}"), self.index())
            }
        }
    };
}

dense_id! {
    /// A block, by the number that it is printed with.
    pub BlockId, "%bb."
}
dense_id! {
    /// An instruction. The id of a removed one is never used again.
    pub InstId, "inst"
}
dense_id! {
    /// A virtual register, by the number that it is printed with.
    pub VirtReg, "%"
}

/// A virtual register, a physical register or `$noreg`. Physical ones sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(u32);

const VIRTUAL: u32 = 1 << 31;

impl Reg {
    pub const NONE: Reg = Reg(0);

    pub const fn physical(reg: PhysReg) -> Reg {
        Reg(reg.index() as u32)
    }

    #[inline]
    pub fn is_virtual(self) -> bool {
        self.0 & VIRTUAL != 0
    }

    #[inline]
    pub fn is_physical(self) -> bool {
        self != Reg::NONE && !self.is_virtual()
    }

    #[inline]
    pub fn virt(self) -> Option<VirtReg> {
        NonZeroU32::new(self.0 & !VIRTUAL).filter(|_| self.is_virtual()).map(VirtReg)
    }

    #[inline]
    pub fn phys(self) -> Option<PhysReg> {
        self.is_physical().then_some(PhysReg::from_number(self.0 as u16))
    }

    /// Whether the two are the same, or physical registers that share a unit.
    pub fn overlaps(self, other: impl Into<Reg>) -> bool {
        let other = other.into();
        self == other || self.phys().zip(other.phys()).is_some_and(|(ours, theirs)| ours.overlaps(theirs))
    }
}

impl From<VirtReg> for Reg {
    #[inline]
    fn from(reg: VirtReg) -> Reg {
        Reg(reg.0.get() | VIRTUAL)
    }
}

impl From<PhysReg> for Reg {
    #[inline]
    fn from(reg: PhysReg) -> Reg {
        Reg::physical(reg)
    }
}

impl PartialEq<VirtReg> for Reg {
    fn eq(&self, other: &VirtReg) -> bool {
        *self == Reg::from(*other)
    }
}

impl PartialEq<PhysReg> for Reg {
    fn eq(&self, other: &PhysReg) -> bool {
        *self == Reg::from(*other)
    }
}

impl std::fmt::Debug for Reg {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.virt() {
            Some(reg) => reg.fmt(formatter),
            None => write!(formatter, "${}", self.phys().unwrap_or(PhysReg::NONE).name()),
        }
    }
}

/// A vector with an element for each id. It derefs to a slice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IdVec<K, V>(Vec<V>, PhantomData<K>);

impl<K: Id, V> IdVec<K, V> {
    pub fn filled(len: usize, value: V) -> Self
    where
        V: Clone,
    {
        IdVec(vec![value; len], PhantomData)
    }

    pub fn push(&mut self, value: V) -> K {
        self.0.push(value);
        K::new(self.0.len() - 1)
    }

    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    pub fn reserve(&mut self, additional: usize) {
        self.0.reserve(additional);
    }

    pub fn get(&self, id: K) -> Option<&V> {
        self.0.get(id.index())
    }

    /// The element for `id`, after growing with defaults to reach it.
    pub fn grown_to(&mut self, id: K) -> &mut V
    where
        V: Default,
    {
        if id.index() >= self.0.len() {
            self.0.resize_with(id.index() + 1, V::default);
        }
        &mut self.0[id.index()]
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = K> + ExactSizeIterator + Clone + use<K, V> {
        (0..self.0.len()).map(K::new)
    }
}

impl<K, V> Default for IdVec<K, V> {
    fn default() -> Self {
        IdVec(Vec::new(), PhantomData)
    }
}

impl<K, V> FromIterator<V> for IdVec<K, V> {
    fn from_iter<I: IntoIterator<Item = V>>(values: I) -> Self {
        IdVec(values.into_iter().collect(), PhantomData)
    }
}

impl<K, V> std::ops::Deref for IdVec<K, V> {
    type Target = [V];
    fn deref(&self) -> &[V] {
        &self.0
    }
}

impl<K, V> std::ops::DerefMut for IdVec<K, V> {
    fn deref_mut(&mut self) -> &mut [V] {
        &mut self.0
    }
}

impl<K: Id, V> std::ops::Index<K> for IdVec<K, V> {
    type Output = V;
    #[inline]
    fn index(&self, id: K) -> &V {
        &self.0[id.index()]
    }
}

impl<K: Id, V> std::ops::IndexMut<K> for IdVec<K, V> {
    #[inline]
    fn index_mut(&mut self, id: K) -> &mut V {
        &mut self.0[id.index()]
    }
}

//! The types of generic virtual registers and of memory accesses: `s32`, `p1`, `<4 x s16>`.

use std::fmt;

use super::address_space::{CONSTANT_32BIT, LOCAL, PRIVATE, REGION};

/// A scalar, a pointer, a vector of either, or [`LowLevelType::NONE`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LowLevelType {
    /// Of one element. Zero only in `NONE` and in the token type `s0`.
    element_bits: u32,
    /// Zero unless this is a vector.
    elements: u16,
    kind: Kind,
    address_space: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Kind {
    #[default]
    None,
    Scalar,
    Pointer,
}

impl LowLevelType {
    pub const NONE: LowLevelType = LowLevelType { element_bits: 0, elements: 0, kind: Kind::None, address_space: 0 };

    pub const fn scalar(bits: u32) -> LowLevelType {
        LowLevelType { element_bits: bits, kind: Kind::Scalar, ..Self::NONE }
    }

    /// A pointer, with the width that AMDGPU's data layout gives its address space.
    pub const fn pointer(address_space: u32) -> LowLevelType {
        let element_bits = match address_space {
            REGION | LOCAL | PRIVATE | CONSTANT_32BIT => 32,
            7 => 160,
            8 => 128,
            9 => 192,
            _ => 64,
        };
        LowLevelType { element_bits, elements: 0, kind: Kind::Pointer, address_space }
    }

    pub const fn vector(elements: u16, element: LowLevelType) -> LowLevelType {
        LowLevelType { elements, ..element }
    }

    pub fn is_valid(self) -> bool {
        self.kind != Kind::None
    }

    pub fn is_scalar(self) -> bool {
        self.kind == Kind::Scalar && !self.is_vector()
    }

    pub fn is_pointer(self) -> bool {
        self.kind == Kind::Pointer && !self.is_vector()
    }

    pub fn is_vector(self) -> bool {
        self.elements != 0
    }

    /// A vector's element type; any other type itself.
    pub fn element(self) -> LowLevelType {
        LowLevelType { elements: 0, ..self }
    }

    /// 1 unless this is a vector.
    pub fn element_count(self) -> u32 {
        u32::from(self.elements.max(1))
    }

    pub fn bits(self) -> u64 {
        u64::from(self.element_bits) * u64::from(self.element_count())
    }

    /// Of a pointer or a vector of pointers.
    pub fn address_space(self) -> Option<u32> {
        (self.kind == Kind::Pointer).then_some(self.address_space)
    }
}

impl fmt::Display for LowLevelType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            _ if self.is_vector() => write!(f, "<{} x {}>", self.elements, self.element()),
            Kind::None => f.write_str("no type"),
            Kind::Scalar => write!(f, "s{}", self.element_bits),
            Kind::Pointer => write!(f, "p{}", self.address_space),
        }
    }
}

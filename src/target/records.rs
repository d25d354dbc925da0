//! The layout of the built-in tables, shared with the build script. No record holds a pointer, so loading costs nothing.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Stands for "no class" and for an empty place in a name index.
pub const ABSENT: u16 = u16::MAX;
/// Set in an operand's class when the rest is a column of the hardware mode table.
pub const BY_MODE: u16 = 1 << 14;

pub type ClassBits = [u64; 14];
pub type FeatureBits = [u64; 4];

/// A run of elements in one of the pools.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Run {
    pub start: u32,
    pub len: u32,
}

macro_rules! records {
    ($($name:ident { $($(#[$doc:meta])* $field:ident: $kind:ty,)* })*) => {$(
        #[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
        #[repr(C)]
        pub struct $name { $($(#[$doc])* pub $field: $kind,)* }
    )*};
}

records! {
    RegisterRecord {
        name: Run,
        units: Run,
        shape: u16,
        encoding: u16,
        base_class: u16,
        minimal_class: u16,
        traits: u32,
    }
    ShapeRecord {
        indices: Run,
        /// For every subregister index, from the register's number to that part's; 0 if it has no such part.
        distances: Run,
        unit_lanes: Run,
    }
    UnitRecord {
        holders: Run,
        root: u16,
        weight: u8,
        pressure_sets: u8,
    }
    IndexRecord {
        lanes: u64,
        name: Run,
        offset: u32,
        size: u32,
    }
    ClassRecord {
        lanes: u64,
        subclasses: ClassBits,
        name: Run,
        members: Run,
        member_bits: Run,
        parts: Run,
        first_member_word: u16,
        bits: u16,
        spill_size: u16,
        spill_alignment: u16,
        weight: u32,
        flags: u8,
        priority: u8,
        copy_cost: u8,
        traits: u8,
        pressure_sets: u64,
    }
    PartRecord {
        holders: ClassBits,
        class: u64,
    }
    MaskRecord {
        name: Run,
        preserved: Run,
    }
    OpcodeRecord {
        name: Run,
        signature: u32,
    }
    SignatureRecord {
        properties: u64,
        gcn_flags: u64,
        operands: Run,
        implicit_defs: Run,
        implicit_uses: Run,
        image: Run,
        defs: u32,
        scheduling_class: u32,
    }
    OperandRecord {
        name: u8,
        kind: u8,
        tied_to: u8,
        early_clobber: u8,
        class: u16,
    }
    RelationRecord {
        from: Run,
        to: Run,
    }
    WordRecord {
        name: Run,
        value: u32,
    }
    FeatureRecord {
        implied: FeatureBits,
        name: Run,
    }
    ProcessorRecord {
        features: FeatureBits,
        name: Run,
        isa_major: u64,
    }
    TimingRecord {
        latencies: Run,
        resources: Run,
        cycles: Run,
        issue_cycles: u8,
        first_read_delay: u8,
        matrix_cycles: u8,
        waits_in_order: u8,
    }
    ModelRecord {
        of_class: Run,
        variable_opcodes: Run,
        of_form: [Run; 3],
    }
    ModeRecord {
        features: FeatureBits,
        classes: Run,
    }
}

pub const REGISTER_TRAITS: [&str; 4] = ["constant", "allocatable", "artificial", "dwarf"];
pub const CLASS_TRAITS: [&str; 4] = ["allocatable", "global-priority", "disjoint-parts", "base"];
pub const INTRINSIC_TRAITS: [&str; 3] = ["overloaded", "convergent", "memory"];

/// The hash of the name indexes, which are open-addressed with linear probing.
#[inline]
pub fn hash_name(name: &[u8]) -> usize {
    // Folding the product lets a word's last byte, in which many names differ, reach every bit.
    let mix = |hash: u64, word: u64| {
        let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    };
    let (words, tail) = name.as_chunks::<8>();
    let hash = words.iter().fold(name.len() as u64, |hash, word| mix(hash, u64::from_le_bytes(*word)));
    let last = match (name.last_chunk::<8>(), name.first_chunk::<4>().zip(name.last_chunk::<4>())) {
        (Some(word), _) => u64::from_le_bytes(*word),
        (_, Some((low, high))) => u64::from(u32::from_le_bytes(*high)) << 32 | u64::from(u32::from_le_bytes(*low)),
        _ => tail.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    (mix(hash, last) >> 16) as usize
}

//! What an opcode expects of each operand, and the target's words that an operand can hold.

use super::records::{ABSENT, BY_MODE, INTRINSIC_TRAITS, OperandRecord, WordRecord};
use super::tables::*;
use super::{RegClass, Subtarget};

/// The role of an operand, such as `src0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OperandName(pub(super) u8);

impl OperandName {
    pub fn spelling(self) -> &'static str {
        OPERAND_NAMES[usize::from(self.0)].text()
    }
}

/// How an immediate in a source operand is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    Int16,
    Int32,
    Int64,
    Bf16,
    Fp16,
    Fp32,
    Fp64,
    PairOfInt16,
    PairOfInt32,
    PairOfBf16,
    PairOfFp16,
    PairOfFp32,
    /// One half-precision value for both halves.
    SplatOfFp16,
    /// Two half-precision values that are never an inline constant.
    LiteralPairOfFp16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind {
    Unknown,
    Immediate,
    Register,
    BranchTarget,
    /// A register of a generic instruction. Operands with the same number have the same type.
    Typed(u8),
    GenericImmediate,
    /// A register, an inline constant or a literal.
    Source(ValueType),
    /// A register or an inline constant.
    InlineSource(ValueType),
    /// An accumulator register or an inline constant.
    AccumulatorSource(ValueType),
    BarrierId,
    /// A literal of this many bits that is part of the encoding.
    Constant(u8),
    /// A vector register pair, or a value whose halves are both inline constants.
    InlinePair,
    Modifiers,
    SdwaCompareResult,
}

#[derive(Clone, Copy, zerocopy::FromBytes)]
#[repr(transparent)]
pub struct OperandInfo(OperandRecord);

impl OperandInfo {
    pub fn name(&self) -> Option<OperandName> {
        (self.0.name != 0).then_some(OperandName(self.0.name))
    }

    #[inline]
    pub fn kind(&self) -> OperandKind {
        use ValueType::*;
        #[rustfmt::skip]
        const SOURCES: [ValueType; 14] = [
            Int32, Int64, Int16, Fp32, Fp64, Bf16, Fp16,
            PairOfBf16, PairOfFp16, SplatOfFp16, PairOfInt16, LiteralPairOfFp16, PairOfInt32, PairOfFp32,
        ];
        const INLINE: [ValueType; 10] =
            [Int16, Int32, Int64, Bf16, Fp16, Fp32, Fp64, PairOfInt16, PairOfBf16, PairOfFp16];
        match self.0.kind {
            1 => OperandKind::Immediate,
            2 => OperandKind::Register,
            4 => OperandKind::BranchTarget,
            kind @ 6..=11 => OperandKind::Typed(kind - 6),
            12 => OperandKind::GenericImmediate,
            kind @ 13..=26 => OperandKind::Source(SOURCES[usize::from(kind - 13)]),
            kind @ 27..=36 => OperandKind::InlineSource(INLINE[usize::from(kind - 27)]),
            37 => OperandKind::BarrierId,
            kind @ 38..=40 => OperandKind::Constant([32, 16, 64][usize::from(kind - 38)]),
            kind @ 41..=43 => OperandKind::AccumulatorSource([Int32, Fp32, Fp64][usize::from(kind - 41)]),
            44 => OperandKind::InlinePair,
            45 => OperandKind::Modifiers,
            46 => OperandKind::SdwaCompareResult,
            _ => OperandKind::Unknown,
        }
    }

    /// The class that a register here must be in. Most depend on the wave size and on tuple alignment.
    #[inline]
    pub fn class(&self, subtarget: &Subtarget) -> Option<RegClass> {
        let class = match self.0.class {
            ABSENT => ABSENT,
            column if column & BY_MODE != 0 => subtarget.mode_classes()[usize::from(column & !BY_MODE)],
            class => class,
        };
        RegClass::from_index(class.into())
    }

    /// The def whose register this use must share.
    pub fn tied_to(&self) -> Option<usize> {
        (self.0.tied_to != u8::MAX).then_some(self.0.tied_to.into())
    }

    pub fn is_early_clobber(&self) -> bool {
        self.0.early_clobber != 0
    }
}

fn words(records: &'static [WordRecord]) -> impl Iterator<Item = (&'static str, u32)> + Clone {
    records.iter().map(|record| (record.name.text(), record.value))
}

/// The words of `target-flags(...)`, with their values.
pub fn operand_flags() -> impl Iterator<Item = (&'static str, u32)> + Clone {
    words(&OPERAND_FLAGS)
}

/// The words of `target-index(...)`, with their values.
pub fn target_indices() -> impl Iterator<Item = (&'static str, u32)> + Clone {
    words(&TARGET_INDICES)
}

table_id! {
    /// An intrinsic of every target or of AMDGPU, by its name without type suffixes.
    Intrinsic, WordRecord, INTRINSICS, INTRINSICS_BY_NAME
}

impl Intrinsic {
    pub fn is_overloaded(self) -> bool {
        has_trait(self.record().value, &INTRINSIC_TRAITS, "overloaded")
    }

    pub fn is_convergent(self) -> bool {
        has_trait(self.record().value, &INTRINSIC_TRAITS, "convergent")
    }

    pub fn touches_memory(self) -> bool {
        has_trait(self.record().value, &INTRINSIC_TRAITS, "memory")
    }
}

/// SDWA's names for the low and the high half of a dword.
pub const SDWA_WORDS: [i64; 2] = [4, 5];

/// The value of `dst_unused` with which an SDWA instruction keeps the bits that it does not write.
pub const SDWA_PRESERVE: i64 = 2;

/// The bits of a packed source's modifiers that pick its high dword, for the low and for the high result.
pub const SELECT_FOR_LOW: i64 = 1 << 2;
pub const SELECT_FOR_HIGH: i64 = 1 << 3;

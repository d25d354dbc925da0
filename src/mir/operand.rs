//! Operands.

use super::{BlockId, FrameIndex, Reg};
use crate::target::{LaneMask, RegMask, SubIndex};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RegFlags: u16 {
        const DEF = 1;
        const IMPLICIT = 1 << 1;
        const KILL = 1 << 2;
        const DEAD = 1 << 3;
        /// On a use: the value does not matter. On a def of a part: the other lanes become undefined.
        const UNDEF = 1 << 4;
        /// Reads a value that is written earlier in the same bundle.
        const INTERNAL = 1 << 5;
        const EARLY_CLOBBER = 1 << 6;
        const DEBUG = 1 << 7;
        /// See [`super::Inst::is_renamable`].
        const RENAMABLE = 1 << 8;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    pub reg: Reg,
    pub sub: SubIndex,
    pub flags: RegFlags,
    /// One more than the index of the operand that must share the register; 0 for none.
    pub(super) tie: u16,
}

impl RegOperand {
    #[inline]
    pub fn new(reg: impl Into<Reg>, flags: RegFlags) -> RegOperand {
        RegOperand { reg: reg.into(), sub: SubIndex::NONE, flags, tie: 0 }
    }

    pub fn def(reg: impl Into<Reg>) -> RegOperand {
        RegOperand::new(reg, RegFlags::DEF)
    }

    pub fn read(reg: impl Into<Reg>) -> RegOperand {
        RegOperand::new(reg, RegFlags::empty())
    }

    #[inline]
    pub fn part(self, sub: SubIndex) -> RegOperand {
        RegOperand { sub, ..self }
    }

    pub fn with(self, flags: RegFlags) -> RegOperand {
        self.with_if(flags, true)
    }

    /// Adds `flags` if `wanted`.
    pub fn with_if(self, flags: RegFlags, wanted: bool) -> RegOperand {
        if wanted { RegOperand { flags: self.flags | flags, ..self } } else { self }
    }

    pub fn implicit(self) -> RegOperand {
        self.with(RegFlags::IMPLICIT)
    }

    /// Whether it has any of `flags`.
    #[inline]
    pub fn has(self, flags: RegFlags) -> bool {
        self.flags.intersects(flags)
    }

    #[inline]
    pub fn is_def(self) -> bool {
        self.has(RegFlags::DEF)
    }

    #[inline]
    pub fn is_use(self) -> bool {
        !self.is_def()
    }

    pub fn is_implicit(self) -> bool {
        self.has(RegFlags::IMPLICIT)
    }

    pub fn is_undef(self) -> bool {
        self.has(RegFlags::UNDEF)
    }

    pub fn is_kill(self) -> bool {
        self.has(RegFlags::KILL)
    }

    pub fn is_dead(self) -> bool {
        self.has(RegFlags::DEAD)
    }

    pub fn is_debug(self) -> bool {
        self.has(RegFlags::DEBUG)
    }

    pub fn is_early_clobber(self) -> bool {
        self.has(RegFlags::EARLY_CLOBBER)
    }

    /// Whether the register's earlier value matters: a def of a part keeps the other lanes.
    #[inline]
    pub fn reads(self) -> bool {
        !self.has(RegFlags::UNDEF | RegFlags::INTERNAL) && (self.is_use() || self.sub.is_some())
    }

    /// The index of the operand that must share the register. Both of a pair know the other.
    pub fn tied_to(self) -> Option<usize> {
        usize::from(self.tie).checked_sub(1)
    }
}

crate::dense_id! {
    /// A [`Symbol`](super::Symbol) of the function. Two operands print the same exactly if their ids are equal.
    pub SymbolId, "symbol"
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    Global,
    External,
    McSymbol,
    BlockAddress,
    ConstantPoolIndex,
    JumpTableIndex,
    TargetIndex,
    TypedInteger,
    Float,
    Intrinsic,
    IntegerPredicate,
    FloatPredicate,
    ShuffleMask,
    Metadata,
    Cfi,
    DebugInstructionReference,
    LiveOut,
}

/// A subregister index, as in `REG_SEQUENCE`, is an [`Operand::Imm`] of its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Reg(RegOperand),
    Imm(i64),
    Block(BlockId),
    Frame(FrameIndex),
    Mask(RegMask),
    /// A position in [`Function::custom_masks`](super::Function::custom_masks).
    CustomMask(u32),
    Lanes(LaneMask),
    /// Anything that passes only carry along.
    Symbol(SymbolKind, SymbolId),
}

const _: () = assert!(size_of::<Operand>() == 16);

impl Operand {
    #[inline]
    pub fn as_reg(self) -> Option<RegOperand> {
        if let Operand::Reg(operand) = self { Some(operand) } else { None }
    }

    pub fn as_imm(self) -> Option<i64> {
        if let Operand::Imm(value) = self { Some(value) } else { None }
    }

    pub fn as_block(self) -> Option<BlockId> {
        if let Operand::Block(block) = self { Some(block) } else { None }
    }

    pub fn as_frame(self) -> Option<FrameIndex> {
        if let Operand::Frame(index) = self { Some(index) } else { None }
    }

    pub fn as_sub_index(self) -> Option<SubIndex> {
        SubIndex::from_index(usize::try_from(self.as_imm()?).ok()?)
    }

    pub fn is_implicit(self) -> bool {
        self.as_reg().is_some_and(RegOperand::is_implicit)
    }

    /// Equality that, of a register's flags, minds only whether it is a def.
    pub fn means_same_as(self, other: Operand) -> bool {
        match (self, other) {
            (Operand::Reg(ours), Operand::Reg(theirs)) => {
                (ours.reg, ours.sub, ours.is_def()) == (theirs.reg, theirs.sub, theirs.is_def())
            }
            _ => self == other,
        }
    }
}

impl From<RegOperand> for Operand {
    fn from(operand: RegOperand) -> Operand {
        Operand::Reg(operand)
    }
}

//! Memory operands: what an instruction is known to load or store.

use bitflags::bitflags;

use super::{FrameIndex, LowLevelType, MetadataId, Text};

/// AMDGPU's address spaces.
pub mod address_space {
    pub const FLAT: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const REGION: u32 = 2;
    pub const LOCAL: u32 = 3;
    pub const CONSTANT: u32 = 4;
    pub const PRIVATE: u32 = 5;
    pub const CONSTANT_32BIT: u32 = 6;
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MemFlags: u16 {
        const LOAD = 1;
        const STORE = 1 << 1;
        const VOLATILE = 1 << 2;
        const NON_TEMPORAL = 1 << 3;
        const DEREFERENCEABLE = 1 << 4;
        const INVARIANT = 1 << 5;
        const NO_CLOBBER = 1 << 6;
        const LAST_USE = 1 << 7;
        const COOPERATIVE = 1 << 8;
    }
}

impl MemFlags {
    /// The flags that are written before `load` and `store`, in printing order.
    pub const QUALIFIERS: [(MemFlags, &'static str); 7] = [
        (MemFlags::VOLATILE, "volatile"),
        (MemFlags::NON_TEMPORAL, "non-temporal"),
        (MemFlags::DEREFERENCEABLE, "dereferenceable"),
        (MemFlags::INVARIANT, "invariant"),
        (MemFlags::NO_CLOBBER, "\"amdgpu-noclobber\""),
        (MemFlags::LAST_USE, "\"amdgpu-last-use\""),
        (MemFlags::COOPERATIVE, "\"amdgpu-cooperative\""),
    ];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum AtomicOrdering {
    #[default]
    NotAtomic,
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcquireRelease,
    SequentiallyConsistent,
}

impl AtomicOrdering {
    pub const NAMES: [(AtomicOrdering, &'static str); 6] = [
        (AtomicOrdering::Unordered, "unordered"),
        (AtomicOrdering::Monotonic, "monotonic"),
        (AtomicOrdering::Acquire, "acquire"),
        (AtomicOrdering::Release, "release"),
        (AtomicOrdering::AcquireRelease, "acq_rel"),
        (AtomicOrdering::SequentiallyConsistent, "seq_cst"),
    ];
}

/// What an access's offset is counted from.
///
/// The texts are as printed, so two bases are the same value if their texts read the same. The handles may still differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MemBase {
    #[default]
    Unknown,
    /// An argument or instruction of the IR function: the text after `%ir.`.
    Local(Text),
    /// The text after `@`.
    Global(Text),
    /// An IR constant: the text between the backquotes, such as `ptr addrspace(1) poison`.
    Constant(Text),
    /// `%stack.N` or `%fixed-stack.N`.
    Frame(FrameIndex),
    /// `stack`: outgoing arguments.
    Stack,
    Got,
    JumpTable,
    ConstantPool,
    /// `call-entry @f` or `call-entry &f`, with the sigil.
    CallEntry(Text),
    /// `custom "GWSResource"`.
    GwsResource,
}

impl MemBase {
    /// The bases that are written as fixed words, with the address space of each.
    pub const NAMES: [(MemBase, &'static str, u32); 6] = [
        (MemBase::Unknown, "unknown-address", address_space::FLAT),
        (MemBase::Stack, "stack", address_space::PRIVATE),
        (MemBase::Got, "got", address_space::CONSTANT),
        (MemBase::JumpTable, "jump-table", address_space::CONSTANT),
        (MemBase::ConstantPool, "constant-pool", address_space::CONSTANT),
        (MemBase::GwsResource, "custom \"GWSResource\"", address_space::FLAT),
    ];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AliasMetadata {
    pub tbaa: Option<MetadataId>,
    pub scope: Option<MetadataId>,
    pub no_alias: Option<MetadataId>,
    pub no_alias_address_space: Option<MetadataId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MemOperand {
    pub flags: MemFlags,
    /// [`LowLevelType::NONE`] for `unknown-size`.
    pub ty: LowLevelType,
    pub base: MemBase,
    pub offset: i64,
    /// The base's alignment is 2 to this power.
    pub base_align_log2: u8,
    pub address_space: u32,
    /// The name in `syncscope("...")`; empty for the system scope.
    pub sync_scope: Text,
    pub ordering: AtomicOrdering,
    pub failure_ordering: AtomicOrdering,
    pub alias: AliasMetadata,
    pub range: Option<MetadataId>,
}

impl MemOperand {
    /// An access to the first `bytes` bytes of a stack object, as a spill or a reload makes.
    pub fn of_stack_object(flags: MemFlags, object: FrameIndex, bytes: u64, align: u64) -> MemOperand {
        MemOperand {
            flags,
            ty: LowLevelType::scalar(8 * bytes as u32),
            base: MemBase::Frame(object),
            base_align_log2: align.trailing_zeros() as u8,
            address_space: address_space::PRIVATE,
            ..MemOperand::default()
        }
    }

    pub fn is_load(&self) -> bool {
        self.flags.contains(MemFlags::LOAD)
    }

    pub fn is_store(&self) -> bool {
        self.flags.contains(MemFlags::STORE)
    }

    pub fn is_volatile(&self) -> bool {
        self.flags.contains(MemFlags::VOLATILE)
    }

    pub fn is_atomic(&self) -> bool {
        self.ordering != AtomicOrdering::NotAtomic
    }

    /// Whether the access is neither volatile nor an atomic that orders others.
    pub fn is_unordered(&self) -> bool {
        matches!(self.ordering, AtomicOrdering::NotAtomic | AtomicOrdering::Unordered) && !self.is_volatile()
    }

    /// In bytes, if known.
    pub fn size(&self) -> Option<u64> {
        self.ty.is_valid().then(|| self.ty.bits().div_ceil(8))
    }

    pub fn base_align(&self) -> u64 {
        1 << self.base_align_log2
    }

    /// The alignment of the address itself.
    pub fn align(&self) -> u64 {
        1 << self.offset.trailing_zeros().min(self.base_align_log2.into())
    }

    /// The word that is written before the base.
    pub fn preposition(&self) -> &'static str {
        match (self.is_load(), self.is_store()) {
            (true, true) => "on",
            (true, false) => "from",
            _ => "into",
        }
    }

    /// In printing order.
    pub fn metadata(&self) -> [Option<MetadataId>; 5] {
        [self.alias.tbaa, self.alias.scope, self.alias.no_alias, self.alias.no_alias_address_space, self.range]
    }

    pub fn frame_index(&self) -> Option<FrameIndex> {
        match self.base {
            MemBase::Frame(index) => Some(index),
            _ => None,
        }
    }
}

//! The fields of a function's YAML document, but for `registers` and `body`.

use bitflags::bitflags;

use super::{BlockId, CallingConvention, DebugVariable, Frame, FunctionInfo, MachineMetadata, Text, VirtReg};
use crate::diagnostic::Span;
use crate::target::PhysReg;

bitflags! {
    /// The boolean fields of a function. Passes require and establish some of them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Properties: u32 {
        const EXPOSES_RETURNS_TWICE = 1;
        const LEGALIZED = 1 << 1;
        const REG_BANK_SELECTED = 1 << 2;
        const SELECTED = 1 << 3;
        const FAILED_ISEL = 1 << 4;
        const TRACKS_LIVENESS = 1 << 5;
        const HAS_WIN_CFI = 1 << 6;
        const NO_PHIS = 1 << 7;
        const SSA = 1 << 8;
        const NO_VREGS = 1 << 9;
        const HAS_FAKE_USES = 1 << 10;
        const CALLS_EH_RETURN = 1 << 11;
        const CALLS_UNWIND_INIT = 1 << 12;
        const HAS_EH_CONT_TARGET = 1 << 13;
        const HAS_EH_SCOPES = 1 << 14;
        const HAS_EH_FUNCLETS = 1 << 15;
        const IS_OUTLINED = 1 << 16;
        const DEBUG_INSTR_REF = 1 << 17;
        const FAILS_VERIFICATION = 1 << 18;
        const TRACKS_DEBUG_USER_VALUES = 1 << 19;
        /// There are tied operands, and each names its def's register. Not written in the file.
        const TIED_OPERANDS_REWRITTEN = 1 << 20;
        /// Not written in the file.
        const HAS_INLINE_ASM = 1 << 21;
        /// The input spelled out `lr-split`, so the output may too. Not written in the file.
        const SPELLS_LR_SPLIT = 1 << 22;
    }
}

impl Properties {
    /// The YAML keys, in printing order.
    pub const KEYS: [(Properties, &'static str); 20] = [
        (Properties::EXPOSES_RETURNS_TWICE, "exposesReturnsTwice"),
        (Properties::LEGALIZED, "legalized"),
        (Properties::REG_BANK_SELECTED, "regBankSelected"),
        (Properties::SELECTED, "selected"),
        (Properties::FAILED_ISEL, "failedISel"),
        (Properties::TRACKS_LIVENESS, "tracksRegLiveness"),
        (Properties::HAS_WIN_CFI, "hasWinCFI"),
        (Properties::NO_PHIS, "noPhis"),
        (Properties::SSA, "isSSA"),
        (Properties::NO_VREGS, "noVRegs"),
        (Properties::HAS_FAKE_USES, "hasFakeUses"),
        (Properties::CALLS_EH_RETURN, "callsEHReturn"),
        (Properties::CALLS_UNWIND_INIT, "callsUnwindInit"),
        (Properties::HAS_EH_CONT_TARGET, "hasEHContTarget"),
        (Properties::HAS_EH_SCOPES, "hasEHScopes"),
        (Properties::HAS_EH_FUNCLETS, "hasEHFunclets"),
        (Properties::IS_OUTLINED, "isOutlined"),
        (Properties::DEBUG_INSTR_REF, "debugInstrRef"),
        (Properties::FAILS_VERIFICATION, "failsVerification"),
        (Properties::TRACKS_DEBUG_USER_VALUES, "tracksDebugUserValues"),
    ];

    /// Those that are worked out from the body when the file leaves them out.
    pub const COMPUTED: Properties =
        Properties::NO_PHIS.union(Properties::SSA).union(Properties::NO_VREGS).union(Properties::HAS_FAKE_USES);
}

/// An entry of the function's `liveins`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionLiveIn {
    pub register: PhysReg,
    pub copy: Option<VirtReg>,
}

/// An entry of `debugValueSubstitutions`. The pairs are an instruction's debug number and an operand index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugSubstitution {
    pub from: (u32, u32),
    pub to: (u32, u32),
    pub subregister: u32,
}

/// An entry of `constants`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolConstant {
    pub value: Text,
    pub align: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JumpTables {
    pub kind: &'static str,
    pub tables: Vec<Vec<BlockId>>,
}

#[derive(Clone, Debug, Default)]
pub struct Header {
    pub name: String,
    /// Where the name is written: the place for an error about the whole function.
    pub span: Span,
    /// The IR function's position in [`super::Module::functions`].
    pub ir_function: usize,
    pub calling_convention: CallingConvention,
    pub alignment: u64,
    pub properties: Properties,
    pub live_ins: Vec<FunctionLiveIn>,
    /// Replaces the calling convention's list.
    pub callee_saved_registers: Option<Vec<PhysReg>>,
    pub frame: Frame,
    pub entry_values: Vec<(PhysReg, DebugVariable)>,
    pub debug_substitutions: Vec<DebugSubstitution>,
    pub constants: Vec<PoolConstant>,
    pub info: FunctionInfo,
    pub jump_tables: JumpTables,
    /// `machineMetadataNodes`. Their ids follow those of the nodes that the IR uses.
    pub metadata: Vec<MachineMetadata>,
    /// What follows [`Header::HISTORY_MARK`] in the comment above the name; empty if there is no such comment.
    pub allocation_history: Text,
}

impl Header {
    pub const HISTORY_MARK: &str = "# allocation history: ";

    pub fn has(&self, properties: Properties) -> bool {
        self.properties.contains(properties)
    }
}

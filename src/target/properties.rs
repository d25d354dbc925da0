//! The two sets of flags that each opcode has, with LLVM 22's bit positions.

bitflags::bitflags! {
    /// What an opcode does, in terms that hold for any target.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Property: u64 {
        const PRE_ISEL = 1;
        const VARIADIC = 1 << 1;
        const HAS_OPTIONAL_DEF = 1 << 2;
        const PSEUDO = 1 << 3;
        const META = 1 << 4;
        const RETURN = 1 << 5;
        const EH_SCOPE_RETURN = 1 << 6;
        const CALL = 1 << 7;
        const BARRIER = 1 << 8;
        const TERMINATOR = 1 << 9;
        const BRANCH = 1 << 10;
        const INDIRECT_BRANCH = 1 << 11;
        const COMPARE = 1 << 12;
        const MOVE_IMMEDIATE = 1 << 13;
        const MOVE_REGISTER = 1 << 14;
        const BITCAST = 1 << 15;
        const SELECT = 1 << 16;
        const DELAY_SLOT = 1 << 17;
        const FOLDABLE_AS_LOAD = 1 << 18;
        const MAY_LOAD = 1 << 19;
        const MAY_STORE = 1 << 20;
        const MAY_RAISE_FP_EXCEPTION = 1 << 21;
        const PREDICABLE = 1 << 22;
        const NOT_DUPLICABLE = 1 << 23;
        const SIDE_EFFECTS = 1 << 24;
        const COMMUTABLE = 1 << 25;
        const CONVERTIBLE_TO_THREE_ADDRESS = 1 << 26;
        const CUSTOM_INSERTER = 1 << 27;
        const POST_ISEL_HOOK = 1 << 28;
        const REMATERIALIZABLE = 1 << 29;
        const CHEAP_AS_MOVE = 1 << 30;
        const EXTRA_SOURCE_CONSTRAINTS = 1 << 31;
        const EXTRA_DEF_CONSTRAINTS = 1 << 32;
        const REG_SEQUENCE_LIKE = 1 << 33;
        const EXTRACT_SUBREG_LIKE = 1 << 34;
        const INSERT_SUBREG_LIKE = 1 << 35;
        const CONVERGENT = 1 << 36;
        const ADD = 1 << 37;
        const TRAP = 1 << 38;
        const VARIADIC_DEFS = 1 << 39;
    }

    /// An opcode's encoding family and other facts of GCN.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct GcnFlags: u64 {
        const SALU = 1;
        const VALU = 1 << 1;
        const SOP1 = 1 << 2;
        const SOP2 = 1 << 3;
        const SOPC = 1 << 4;
        const SOPK = 1 << 5;
        const SOPP = 1 << 6;
        const VOP1 = 1 << 7;
        const VOP2 = 1 << 8;
        const VOPC = 1 << 9;
        const VOP3 = 1 << 10;
        const VOP3P = 1 << 12;
        const VINTRP = 1 << 13;
        const SDWA = 1 << 14;
        const DPP = 1 << 15;
        const TRANS = 1 << 16;
        const MUBUF = 1 << 17;
        const MTBUF = 1 << 18;
        const SMRD = 1 << 19;
        const MIMG = 1 << 20;
        const VIMAGE = 1 << 21;
        const VSAMPLE = 1 << 22;
        const EXP = 1 << 23;
        const FLAT = 1 << 24;
        const DS = 1 << 25;
        const SPILL = 1 << 26;
        const LDSDIR = 1 << 28;
        const VINTERP = 1 << 29;
        const VOPD3 = 1 << 30;
        const VM_CNT = 1 << 32;
        const EXP_CNT = 1 << 33;
        const LGKM_CNT = 1 << 34;
        const WQM = 1 << 35;
        const DISABLE_WQM = 1 << 36;
        const GATHER4 = 1 << 37;
        const TENSOR_CNT = 1 << 38;
        const SCALAR_STORE = 1 << 39;
        const FIXED_SIZE = 1 << 40;
        const ASYNC_CNT = 1 << 41;
        const VOP3_OPSEL = 1 << 42;
        const MAYBE_ATOMIC = 1 << 43;
        const RENAMED_IN_GFX9 = 1 << 44;
        const FP_CLAMP = 1 << 45;
        const INT_CLAMP = 1 << 46;
        const CLAMP_LO = 1 << 47;
        const CLAMP_HI = 1 << 48;
        const PACKED = 1 << 49;
        const D16_BUFFER = 1 << 50;
        const FLAT_GLOBAL = 1 << 51;
        const FP_DP_ROUNDING = 1 << 52;
        const FP_ATOMIC = 1 << 53;
        const MAI = 1 << 54;
        const DOT = 1 << 55;
        const FLAT_SCRATCH = 1 << 56;
        const ATOMIC_NO_RETURN = 1 << 57;
        const ATOMIC_RETURN = 1 << 58;
        const WMMA = 1 << 59;
        const TIED_SOURCE_NOT_READ = 1 << 60;
        const NEVER_UNIFORM = 1 << 61;
        const GWS = 1 << 62;
        const SWMMAC = 1 << 63;
    }
}

//! `machineFunctionInfo`: what the AMDGPU back end knows about a function.

use super::{Budget, FrameIndex};
use crate::target::PhysReg;

/// The values that the hardware or the caller passes unasked, in printing order.
pub const SPECIAL_ARGUMENTS: [&str; 19] = [
    "privateSegmentBuffer",
    "dispatchPtr",
    "queuePtr",
    "kernargSegmentPtr",
    "dispatchID",
    "flatScratchInit",
    "privateSegmentSize",
    "firstKernArgPreloadReg",
    "workGroupIDX",
    "workGroupIDY",
    "workGroupIDZ",
    "workGroupInfo",
    "LDSKernelId",
    "privateSegmentWaveByteOffset",
    "implicitArgPtr",
    "implicitBufferPtr",
    "workItemIDX",
    "workItemIDY",
    "workItemIDZ",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentPlace {
    Register(PhysReg),
    Stack(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpecialArgument {
    pub place: ArgumentPlace,
    pub mask: Option<u32>,
}

/// The keys of `mode`, in printing order.
pub const MODE_KEYS: [&str; 6] = [
    "ieee",
    "dx10-clamp",
    "fp32-input-denormals",
    "fp32-output-denormals",
    "fp64-fp16-input-denormals",
    "fp64-fp16-output-denormals",
];

#[derive(Clone, Debug, Default)]
pub struct FunctionInfo {
    pub explicit_kernarg_size: u64,
    pub max_kernarg_align: u64,
    pub lds_size: u32,
    pub gds_size: u32,
    pub dynamic_lds_align: u64,
    /// As written, or false. It does not follow from the calling convention.
    pub is_entry_function: bool,
    pub no_signed_zeros: bool,
    pub memory_bound: bool,
    pub wave_limiter: bool,
    pub has_spilled_sgprs: bool,
    pub has_spilled_vgprs: bool,
    pub wave_dispatch_sgprs: u32,
    pub wave_dispatch_vgprs: u32,
    /// This and the next two are placeholders, such as `$sp_reg`, until they are assigned. The parser always sets them.
    pub scratch_resource: Option<PhysReg>,
    pub frame_offset: Option<PhysReg>,
    pub stack_pointer: Option<PhysReg>,
    pub bytes_in_stack_argument_area: u32,
    pub returns_void: bool,
    /// Indexed like [`SPECIAL_ARGUMENTS`].
    pub arguments: [Option<SpecialArgument>; SPECIAL_ARGUMENTS.len()],
    pub ps_input_address: u32,
    pub ps_input_enable: u32,
    pub max_memory_cluster_dwords: u32,
    /// Indexed like [`MODE_KEYS`].
    pub mode: [bool; MODE_KEYS.len()],
    pub high_bits_of_32bit_address: u32,
    pub occupancy: u32,
    /// VGPRs whose lanes hold the callee-saved SGPRs.
    pub spill_vgprs: Vec<PhysReg>,
    /// In order of reservation, without repeats.
    pub wwm_reserved: Vec<PhysReg>,
    pub scavenge_slot: Option<FrameIndex>,
    pub vgpr_for_agpr_copy: Option<PhysReg>,
    pub sgpr_for_exec_copy: Option<PhysReg>,
    pub long_branch_register: Option<PhysReg>,
    pub has_init_whole_wave: bool,
    pub dynamic_vgpr_block_size: u32,
    pub kernarg_preload_sgprs: u32,
    pub is_whole_wave_function: bool,
    /// VGPRs that are reserved while whole-wave registers are allocated. Not written in the file.
    pub non_wwm_vgprs: Vec<PhysReg>,
    /// Not written in the file: it follows from the IR attributes and the subtarget.
    pub budget: Budget,
}

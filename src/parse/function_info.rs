//! `machineFunctionInfo`, with the defaults that follow from the calling convention.

use super::cursor::Parsed;
use super::reader::Reader;
use super::yaml::{Fields, FromNode, Node};
use crate::mir::{
    ArgumentPlace, Budget, CallingConvention, FunctionInfo, MODE_KEYS, SPECIAL_ARGUMENTS, SpecialArgument,
};
use crate::target::{Feature, Generation, PhysReg, RegClass};

type Arguments = [Option<SpecialArgument>; SPECIAL_ARGUMENTS.len()];

/// Where a callable function gets its special arguments, and which bits of the register hold each.
const CALLABLE_ARGUMENTS: [(&str, &str, Option<u32>); 12] = [
    ("privateSegmentBuffer", "sgpr0_sgpr1_sgpr2_sgpr3", None),
    ("dispatchPtr", "sgpr4_sgpr5", None),
    ("queuePtr", "sgpr6_sgpr7", None),
    ("implicitArgPtr", "sgpr8_sgpr9", None),
    ("dispatchID", "sgpr10_sgpr11", None),
    ("workGroupIDX", "sgpr12", None),
    ("workGroupIDY", "sgpr13", None),
    ("workGroupIDZ", "sgpr14", None),
    ("LDSKernelId", "sgpr15", None),
    ("workItemIDX", "vgpr31", Some(0x3ff)),
    ("workItemIDY", "vgpr31", Some(0x3ff << 10)),
    ("workItemIDZ", "vgpr31", Some(0x3ff << 20)),
];

/// The class of a special argument's register, and how many SGPRs the hardware preloads for it.
fn argument_shape(key: &str) -> (RegClass, u32) {
    match key {
        "privateSegmentBuffer" => (RegClass::SGPR_128, 4),
        "implicitArgPtr" => (RegClass::SREG_64, 0),
        "privateSegmentSize" | "firstKernArgPreloadReg" => (RegClass::SGPR_32, 0),
        "dispatchID" | "flatScratchInit" => (RegClass::SREG_64, 2),
        _ if key.ends_with("Ptr") => (RegClass::SREG_64, 2),
        _ if key.starts_with("workItem") => (RegClass::VGPR_32, 0),
        _ => (RegClass::SGPR_32, 1),
    }
}

impl Reader<'_> {
    pub(super) fn function_info(&mut self, fields: &mut Fields) {
        let mut info = FunctionInfo {
            explicit_kernarg_size: fields.get("explicitKernArgSize"),
            max_kernarg_align: fields.alignment("maxKernArgAlign"),
            lds_size: fields.get("ldsSize"),
            gds_size: fields.get("gdsSize"),
            dynamic_lds_align: fields.alignment("dynLDSAlign"),
            is_entry_function: fields.get("isEntryFunction"),
            ..FunctionInfo::default()
        };
        // llc 22 checks this field, and then prints `false` whatever it was.
        fields.get::<bool>("isChainFunction");
        info.no_signed_zeros = fields.get("noSignedZerosFPMath");
        info.memory_bound = fields.get("memoryBound");
        info.wave_limiter = fields.get("waveLimiter");
        info.has_spilled_sgprs = fields.get("hasSpilledSGPRs");
        info.has_spilled_vgprs = fields.get("hasSpilledVGPRs");
        info.wave_dispatch_sgprs = fields.get("numWaveDispatchSGPRs");
        info.wave_dispatch_vgprs = fields.get("numWaveDispatchVGPRs");
        self.stack_registers(fields, &mut info);
        info.bytes_in_stack_argument_area = fields.get("bytesInStackArgArea");
        info.returns_void = fields.optional("returnsVoid").unwrap_or(true);
        info.arguments = self.default_arguments();
        let preloaded_sgprs = fields.mapping("argumentInfo", |written| self.arguments(written, &mut info.arguments));
        info.ps_input_address = fields.get("psInputAddr");
        info.ps_input_enable = fields.get("psInputEnable");
        info.max_memory_cluster_dwords = fields.optional("maxMemoryClusterDWords").unwrap_or(8);
        info.mode = fields.mapping("mode", |mode| self.mode(mode));
        info.high_bits_of_32bit_address = fields.get("highBitsOf32BitAddress");
        info.occupancy = fields.get("occupancy");
        self.set_aside_registers(fields, &mut info);
        info.has_init_whole_wave = fields.get("hasInitWholeWave");
        // These two are checked, but as in llc 22 only the IR attribute counts.
        fields.get::<u32>("dynamicVGPRBlockSize");
        fields.get::<u32>("scratchReservedForDynamicVGPRs");
        info.kernarg_preload_sgprs = fields.get("numKernargPreloadSGPRs");
        info.is_whole_wave_function = fields.get("isWholeWaveFunction");
        self.derive_limits(&mut info, preloaded_sgprs);
        self.function.header.info = info;
    }

    fn derive_limits(&self, info: &mut FunctionInfo, preloaded_sgprs: u32) {
        let (subtarget, ir) = (&self.function.subtarget, self.function.ir());
        let block_size = ir.attributes.number("amdgpu-dynamic-vgpr-block-size");
        info.dynamic_vgpr_block_size = block_size.filter(|size| matches!(size, 16 | 32)).unwrap_or(0);
        info.budget = Budget::new(subtarget, ir, info, preloaded_sgprs.saturating_add(info.kernarg_preload_sgprs));
        if info.occupancy == 0 {
            info.occupancy = info.budget.work_group_occupancy.1;
        }
        if subtarget.copies_agprs_through_vgpr() {
            info.vgpr_for_agpr_copy.get_or_insert(PhysReg::vgpr(info.budget.max_vector_registers.saturating_sub(1)));
        }
    }

    fn register_of_class(&mut self, node: &Node, class: RegClass, or_else: Option<PhysReg>) -> Parsed<PhysReg> {
        match self.physical_in(node)? {
            reg if class.contains(reg) || Some(reg) == or_else => Ok(reg),
            _ => node.expected(&format!("a register of the class `{}`", class.name())),
        }
    }

    fn stack_registers(&mut self, fields: &mut Fields, info: &mut FunctionInfo) {
        let mut read = |key, class, placeholder| {
            fields.read(key, |node| self.register_of_class(node, class, Some(placeholder))).or(Some(placeholder))
        };
        info.scratch_resource = read("scratchRSrcReg", RegClass::SGPR_128, PhysReg::PRIVATE_RSRC_REG);
        info.frame_offset = read("frameOffsetReg", RegClass::SGPR_32, PhysReg::FP_REG);
        info.stack_pointer = read("stackPtrOffsetReg", RegClass::SGPR_32, PhysReg::SP_REG);
    }

    fn set_aside_registers(&mut self, fields: &mut Fields, info: &mut FunctionInfo) {
        info.spill_vgprs = fields.scalars("spillPhysVGPRs", |node| self.physical_in(node)).unwrap_or_default();
        info.wwm_reserved = fields.scalars("wwmReservedRegs", |node| self.physical_in(node)).unwrap_or_default();
        let mut seen = rustc_hash::FxHashSet::default();
        info.wwm_reserved.retain(|&reg| seen.insert(reg));
        info.scavenge_slot = fields.read("scavengeFI", |node| self.within(node, |r, at| r.stack_reference(at)));
        let mut read = |key| fields.read(key, |node| self.physical_in(node)).filter(|&reg| reg != PhysReg::NONE);
        info.vgpr_for_agpr_copy = read("vgprForAGPRCopy");
        info.sgpr_for_exec_copy = read("sgprForEXECCopy");
        info.long_branch_register = read("longBranchReservedReg");
    }

    fn default_arguments(&self) -> Arguments {
        use CallingConvention::*;
        let (subtarget, convention) = (&self.function.subtarget, self.function.header.calling_convention);
        let has_merged_shaders =
            subtarget.generation >= Generation::Gfx9 && !subtarget.has(Feature::ARCHITECTED_FLAT_SCRATCH);
        let defaults: &[_] = match convention {
            Chain | ChainPreserve => &[("privateSegmentBuffer", "sgpr48_sgpr49_sgpr50_sgpr51", None)],
            Hull | Geometry if has_merged_shaders => &[("privateSegmentWaveByteOffset", "sgpr5", None)],
            _ if convention.is_entry() => &[],
            Gfx | GfxWholeWave if subtarget.uses_flat_scratch() => &[],
            Gfx | GfxWholeWave => &CALLABLE_ARGUMENTS[..1],
            _ => &CALLABLE_ARGUMENTS,
        };
        SPECIAL_ARGUMENTS.map(|key| {
            let &(_, register, mask) = defaults.iter().find(|default| default.0 == key)?;
            Some(SpecialArgument { place: ArgumentPlace::Register(PhysReg::named(register)?), mask })
        })
    }

    /// Returns how many SGPRs the written arguments take.
    fn arguments(&mut self, fields: &mut Fields, arguments: &mut Arguments) -> u32 {
        let mut preloaded_sgprs = 0;
        for (key, argument) in SPECIAL_ARGUMENTS.into_iter().zip(arguments) {
            let Some(node) = fields.take(key) else { continue };
            let (class, sgprs) = argument_shape(key);
            preloaded_sgprs += sgprs;
            *argument = fields.within(node, |entry| {
                let place = match entry.take("offset") {
                    Some(offset) => entry.check(u32::from_node(&offset)).map(ArgumentPlace::Stack),
                    None => {
                        entry.require("reg", |n| self.register_of_class(n, class, None)).map(ArgumentPlace::Register)
                    }
                };
                let mask = entry.optional("mask").filter(|&mask| mask != u32::MAX);
                Some(SpecialArgument { place: place?, mask })
            });
        }
        preloaded_sgprs
    }

    fn mode(&self, fields: &mut Fields) -> [bool; MODE_KEYS.len()] {
        let mut mode = MODE_KEYS.map(|key| fields.optional(key).unwrap_or(true));
        // gfx12 has neither the IEEE bit nor the DX10 clamp bit, so they keep their defaults.
        if self.function.subtarget.generation >= Generation::Gfx12 {
            (mode[0], mode[1]) = (!self.function.header.calling_convention.is_shader(), true);
        }
        mode
    }
}

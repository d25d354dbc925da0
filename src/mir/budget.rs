//! How many waves and registers a function may have.

use super::{CallingConvention, FunctionInfo, IrFunction};
use crate::target::{Feature, Generation, Os, Subtarget};

/// A function's limits, from its IR attributes and its subtarget. The pairs are a minimum and a maximum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    pub flat_work_group_size: (u32, u32),
    pub waves_per_eu: (u32, u32),
    /// The occupancy that the work-group size and the LDS allow.
    pub work_group_occupancy: (u32, u32),
    /// Without those that are set aside for VCC, flat scratch and XNACK.
    pub max_sgprs: u32,
    /// The same if the function should turn out to need flat scratch.
    pub assured_sgprs: u32,
    /// VGPRs and AGPRs together where they share a file; otherwise of each.
    pub max_vector_registers: u32,
    pub max_vgprs: u32,
    pub max_agprs: u32,
}

impl Budget {
    /// The occupancy that the function has if it uses few enough registers.
    pub fn most_waves(&self) -> u32 {
        self.waves_per_eu.1.min(self.work_group_occupancy.1)
    }

    /// `preloaded_sgprs` counts the special arguments that arrive in SGPRs.
    pub fn new(subtarget: &Subtarget, function: &IrFunction, info: &FunctionInfo, preloaded_sgprs: u32) -> Budget {
        let flat_work_group_size = work_group_size(subtarget, function);
        let waves_per_eu = waves_per_eu(subtarget, function, flat_work_group_size);
        let max_vector_registers = vector_registers(subtarget, function, waves_per_eu, info.dynamic_vgpr_block_size);
        let (max_vgprs, max_agprs) = share_vector_registers(subtarget, function, max_vector_registers);
        let has_flat =
            subtarget.has(Feature::ARCHITECTED_FLAT_SCRATCH) || initializes_flat_scratch(subtarget, function);
        let may_have_flat = subtarget.has(Feature::FLAT_ADDRESS_SPACE);
        Budget {
            flat_work_group_size,
            waves_per_eu,
            work_group_occupancy: subtarget.work_group_occupancy(info.lds_size, flat_work_group_size),
            max_sgprs: sgprs(subtarget, function, waves_per_eu, preloaded_sgprs, has_flat),
            assured_sgprs: sgprs(subtarget, function, waves_per_eu, preloaded_sgprs, may_have_flat),
            max_vector_registers,
            max_vgprs,
            max_agprs,
        }
    }
}

fn work_group_size(subtarget: &Subtarget, function: &IrFunction) -> (u32, u32) {
    use CallingConvention::*;
    match function.attributes.pair("amdgpu-flat-work-group-size") {
        Some((least @ 1.., Some(most @ ..=Subtarget::MAX_WORK_GROUP_SIZE))) if least <= most => (least, most),
        _ if matches!(function.calling_convention, Vertex | Local | Hull | Export | Geometry | Pixel) => {
            (1, subtarget.wave_size())
        }
        _ => (1, Subtarget::MAX_WORK_GROUP_SIZE),
    }
}

/// A request that the work group cannot meet is ignored.
fn waves_per_eu(subtarget: &Subtarget, function: &IrFunction, sizes: (u32, u32)) -> (u32, u32) {
    let lds_bytes = function.attributes.pair("amdgpu-lds-size").map_or(0, |range| range.0);
    let most = subtarget.work_group_occupancy(lds_bytes, sizes).1;
    let least = sizes.1.div_ceil(subtarget.wave_size()).div_ceil(subtarget.eus_per_cu()).min(most);
    let (low, high) = function.attributes.pair("amdgpu-waves-per-eu").unwrap_or((1, None));
    let high = high.unwrap_or(subtarget.max_waves_per_eu());
    let is_possible = (least..=most).contains(&low) && (low..=subtarget.max_waves_per_eu()).contains(&high);
    if is_possible { (low, high.min(most)) } else { (least, most) }
}

fn initializes_flat_scratch(subtarget: &Subtarget, function: &IrFunction) -> bool {
    let convention = function.calling_convention;
    let has_runtime = subtarget.os == Os::Hsa || subtarget.os == Os::Mesa && !convention.is_shader();
    let may_need_it = !convention.is_graphics() && !function.attributes.has("amdgpu-no-flat-scratch-init");
    subtarget.has(Feature::FLAT_ADDRESS_SPACE)
        && convention.is_entry()
        && (subtarget.uses_flat_scratch() || has_runtime && may_need_it)
}

/// The SGPRs at the end of the file that hold VCC and, before gfx10, the XNACK mask and the flat scratch base.
fn special_sgprs(subtarget: &Subtarget, has_flat: bool) -> u32 {
    match subtarget.generation {
        Generation::Gfx8 | Generation::Gfx9 if has_flat => 6,
        Generation::Gfx7 if has_flat => 4,
        generation if generation < Generation::Gfx10 && subtarget.may_replay() => 4,
        _ => 2,
    }
}

fn sgprs(subtarget: &Subtarget, function: &IrFunction, waves: (u32, u32), preloaded: u32, has_flat: bool) -> u32 {
    let special = special_sgprs(subtarget, has_flat);
    let possible = subtarget.min_sgprs(waves.1)..=subtarget.max_sgprs(waves.0, false);
    let requested = function.attributes.number("amdgpu-num-sgpr").filter(|&count| count > special);
    let total = match requested.map(|count| count.max(preloaded)) {
        _ if subtarget.has(Feature::SGPR_INIT_BUG) => subtarget.addressable_sgprs(),
        Some(count) if possible.contains(&count) => count,
        _ => *possible.end(),
    };
    (total - special).min(subtarget.max_sgprs(waves.0, true))
}

fn vector_registers(subtarget: &Subtarget, function: &IrFunction, waves: (u32, u32), dynamic_block: u32) -> u32 {
    let most = subtarget.max_vgprs(waves.0, dynamic_block);
    // The attribute counts VGPRs alone; as many AGPRs come with them where the two share a file.
    let files = if subtarget.has(Feature::GFX90A_INSTS) { 2 } else { 1 };
    let requested = function.attributes.number("amdgpu-num-vgpr").map_or(most, |count| count.saturating_mul(files));
    requested.max(subtarget.min_vgprs(waves.1, dynamic_block)).min(most)
}

/// How many of `total` are VGPRs, and how many AGPRs.
fn share_vector_registers(subtarget: &Subtarget, function: &IrFunction, total: u32) -> (u32, u32) {
    if !subtarget.has(Feature::GFX90A_INSTS) {
        return (total, if subtarget.has(Feature::MAI_INSTS) { total } else { 0 });
    }
    let (least, most) = match function.attributes.pair("amdgpu-agpr-alloc") {
        Some((least, most)) if least != u32::MAX => (least.min(256).next_multiple_of(4), most.unwrap_or(u32::MAX)),
        _ => (total / 2, total / 2),
    };
    let vgprs = total.saturating_sub(least).min(subtarget.addressable_arch_vgprs());
    (vgprs, (total - vgprs).min(most.max(least)))
}

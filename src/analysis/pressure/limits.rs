//! The pressure that a goal allows.

use super::count::shares_vector_file;
use super::{Pressure, RegisterFile};
use crate::mir::Function;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PressureLimits {
    sgprs: u32,
    /// Of VGPRs, and of AGPRs.
    each_vector_file: u32,
    /// Of the two together, where they share a file.
    shared_vector_file: u32,
}

impl PressureLimits {
    pub const NONE: PressureLimits =
        PressureLimits { sgprs: u32::MAX, each_vector_file: u32::MAX, shared_vector_file: u32::MAX };

    /// At most these counts, and no more than instructions can name.
    pub fn new(function: &Function, sgprs: u32, vector_registers: u32) -> PressureLimits {
        let subtarget = &function.subtarget;
        let shared = subtarget.addressable_vgprs(function.header.info.dynamic_vgpr_block_size);
        PressureLimits {
            sgprs: sgprs.min(subtarget.addressable_sgprs()),
            each_vector_file: vector_registers.min(subtarget.addressable_arch_vgprs()),
            shared_vector_file: if shares_vector_file(function) { vector_registers.min(shared) } else { u32::MAX },
        }
    }

    /// What the function can have without spilling.
    pub fn of_budget(function: &Function) -> PressureLimits {
        let budget = &function.header.info.budget;
        PressureLimits::new(function, budget.max_sgprs, budget.max_vector_registers)
    }

    /// What allows `waves` without spilling.
    pub fn for_waves(function: &Function, waves: u32) -> PressureLimits {
        let (subtarget, info) = (&function.subtarget, &function.header.info);
        let sgprs = (0..=info.budget.max_sgprs).rfind(|&count| subtarget.waves_with_sgprs(count) >= waves);
        let vector = subtarget.max_vgprs(waves, info.dynamic_vgpr_block_size).min(info.budget.max_vector_registers);
        PressureLimits::new(function, sgprs.unwrap_or(0), vector)
    }

    /// By how many registers the pressure is too high, of those that a saving in `file` would lower.
    #[inline]
    pub fn excess_in(&self, pressure: &Pressure, file: RegisterFile) -> u32 {
        let own = match file {
            RegisterFile::Sgpr => return pressure.sgprs().saturating_sub(self.sgprs),
            RegisterFile::Agpr => pressure.agprs(),
            RegisterFile::Vgpr | RegisterFile::Either => pressure.vgprs(),
        };
        let shared = pressure.shared_vector_file().saturating_sub(self.shared_vector_file);
        own.saturating_sub(self.each_vector_file).max(shared)
    }

    /// By how many registers the pressure is too high.
    #[inline]
    pub fn excess(&self, pressure: &Pressure) -> u32 {
        let excess = |file| self.excess_in(pressure, file);
        excess(RegisterFile::Sgpr) + excess(RegisterFile::Vgpr).max(excess(RegisterFile::Agpr))
    }

    #[inline]
    pub fn admit(&self, pressure: &Pressure) -> bool {
        self.excess(pressure) == 0
    }
}

//! How many registers of each file are live at one point.

use crate::mir::{Function, VirtReg};
use crate::target::{Feature, LaneMask, RegClass};
use std::cmp::Ordering;

/// Where VGPRs and AGPRs share a file, the AGPRs start at a multiple of this.
const AGPR_ALIGNMENT: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterFile {
    Sgpr,
    Vgpr,
    Agpr,
    /// A value that may get VGPRs or AGPRs. It is expected to get VGPRs.
    Either,
}

impl RegisterFile {
    pub const ALL: [RegisterFile; 4] = [Self::Sgpr, Self::Vgpr, Self::Agpr, Self::Either];

    #[inline]
    pub fn of(class: RegClass) -> RegisterFile {
        match class {
            _ if class.is_sgpr() => RegisterFile::Sgpr,
            _ if class.is_agpr() => RegisterFile::Agpr,
            _ if class.is_av() => RegisterFile::Either,
            _ => RegisterFile::Vgpr,
        }
    }
}

/// Both counts are indexed by [`RegisterFile`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pressure {
    /// Dwords that have a live lane.
    dwords: [u32; 4],
    /// The full weight of each tuple that has a live lane.
    tuples: [u32; 4],
}

impl Pressure {
    pub fn of(function: &Function, live: impl IntoIterator<Item = (VirtReg, LaneMask)>) -> Pressure {
        let mut pressure = Pressure::default();
        live.into_iter().for_each(|(reg, lanes)| pressure.change(function.class(reg), LaneMask::NONE, lanes));
        pressure
    }

    /// Accounts for a register of `class` whose live lanes go from `old` to `new`.
    #[inline]
    pub fn change(&mut self, class: RegClass, old: LaneMask, new: LaneMask) {
        let file = RegisterFile::of(class) as usize;
        self.dwords[file] = (self.dwords[file] + new.dwords()).saturating_sub(old.dwords());
        if old.any() != new.any() && class.size_bits() != 32 {
            let tuples = &mut self.tuples[file];
            *tuples = if new.any() { *tuples + class.weight() } else { tuples.saturating_sub(class.weight()) };
        }
    }

    pub fn sgprs(&self) -> u32 {
        self.dwords[RegisterFile::Sgpr as usize]
    }

    /// Without AGPRs.
    pub fn vgprs(&self) -> u32 {
        self.dwords[RegisterFile::Vgpr as usize] + self.dwords[RegisterFile::Either as usize]
    }

    pub fn agprs(&self) -> u32 {
        self.dwords[RegisterFile::Agpr as usize]
    }

    /// The more of VGPRs and AGPRs.
    pub fn fuller_vector_file(&self) -> u32 {
        self.vgprs().max(self.agprs())
    }

    /// VGPRs and AGPRs as they would lie in one file.
    pub fn shared_vector_file(&self) -> u32 {
        if self.agprs() == 0 { self.vgprs() } else { self.vgprs().next_multiple_of(AGPR_ALIGNMENT) + self.agprs() }
    }

    /// The count of vector registers that limits the waves on the function's subtarget.
    pub fn vector_registers(&self, function: &Function) -> u32 {
        if shares_vector_file(function) { self.shared_vector_file() } else { self.fuller_vector_file() }
    }

    fn waves_by_sgprs(&self, function: &Function) -> u32 {
        function.subtarget.waves_with_sgprs(self.sgprs())
    }

    fn waves_by_vgprs(&self, function: &Function) -> u32 {
        let dynamic_block = function.header.info.dynamic_vgpr_block_size;
        function.subtarget.waves_with_vgprs(self.vector_registers(function), dynamic_block)
    }

    /// The waves for each execution unit that these registers allow.
    pub fn waves(&self, function: &Function) -> u32 {
        self.waves_by_sgprs(function).min(self.waves_by_vgprs(function))
    }

    /// [`Pressure::waves`], within what LDS, the work-group size and the function's attributes allow.
    pub fn occupancy(&self, function: &Function) -> u32 {
        let budget = &function.header.info.budget;
        self.waves(function).min(budget.waves_per_eu.1).min(budget.work_group_occupancy.1)
    }

    /// The greater of each count.
    #[inline]
    pub fn max(self, other: Pressure) -> Pressure {
        self.combine(other, u32::max)
    }

    #[inline]
    fn combine(self, other: Pressure, operation: impl Fn(u32, u32) -> u32) -> Pressure {
        Pressure {
            dwords: std::array::from_fn(|file| operation(self.dwords[file], other.dwords[file])),
            tuples: std::array::from_fn(|file| operation(self.tuples[file], other.tuples[file])),
        }
    }

    /// Whether code with this pressure is to be preferred: for more waves, then less spilling, then fewer tuples, then
    /// fewer registers.
    pub fn is_better_than(&self, other: &Pressure, function: &Function) -> bool {
        let by_spills = || Spills::of(self, function).compare(&Spills::of(other, function));
        let is_scalar_bound =
            |pressure: &Pressure| pressure.waves_by_sgprs(function) < pressure.waves_by_vgprs(function);
        let minds_sgprs = is_scalar_bound(self) && is_scalar_bound(other);
        let size = |pressure: &Pressure| {
            let [scalar, vgpr, agpr, either] = pressure.tuples;
            let vector = agpr.max(vgpr + either);
            if minds_sgprs {
                (scalar, vector, pressure.sgprs())
            } else {
                (vector, scalar, pressure.vector_registers(function))
            }
        };
        let by_waves = other.waves(function).cmp(&self.waves(function));
        by_waves.then_with(by_spills).then_with(|| size(self).cmp(&size(other))).is_lt()
    }
}

impl std::ops::Add for Pressure {
    type Output = Pressure;
    #[inline]
    fn add(self, other: Pressure) -> Pressure {
        self.combine(other, u32::saturating_add)
    }
}

pub(super) fn shares_vector_file(function: &Function) -> bool {
    function.subtarget.has(Feature::GFX90A_INSTS)
}

/// The registers that do not fit a function's budget.
struct Spills {
    scalar: u32,
    /// With the VGPRs whose lanes would hold the scalar spills.
    vector: u32,
    vector_alone: u32,
}

impl Spills {
    fn of(pressure: &Pressure, function: &Function) -> Spills {
        let budget = &function.header.info.budget;
        let addressable = function.subtarget.addressable_arch_vgprs();
        let scalar = pressure.sgprs().saturating_sub(budget.max_sgprs);
        let vector_with = |extra: u32| {
            (pressure.vector_registers(function) + extra).saturating_sub(budget.max_vector_registers)
                + (pressure.fuller_vector_file() + extra).saturating_sub(addressable)
        };
        let agpr_limit = if shares_vector_file(function) { addressable } else { budget.max_vector_registers };
        let vector =
            vector_with(scalar.div_ceil(function.subtarget.wave_size())) + pressure.agprs().saturating_sub(agpr_limit);
        Spills { scalar, vector, vector_alone: vector_with(0) }
    }

    /// With as many vector spills either way, it is better if some of them only hold scalar spills.
    fn compare(&self, other: &Spills) -> Ordering {
        let by_scalar = self.scalar.cmp(&other.scalar);
        let by_scalar = if self.vector_alone == other.vector_alone { by_scalar } else { by_scalar.reverse() };
        self.vector.cmp(&other.vector).then(by_scalar)
    }
}

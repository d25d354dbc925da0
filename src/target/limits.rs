//! How registers, LDS and the size of a work group limit the number of waves, and the other way round.

use super::{Feature, Generation, Subtarget};

/// SGPRs that the trap handler takes.
const TRAP_SGPRS: u32 = 16;

fn round_down(count: u32, granule: u32) -> u32 {
    count / granule * granule
}

/// Where a method takes `dynamic_block`, that is the block size of dynamically allocated VGPRs, or 0.
impl Subtarget {
    pub const MAX_WORK_GROUP_SIZE: u32 = 1024;

    pub fn max_waves_per_eu(&self) -> u32 {
        match self.generation {
            _ if self.has(Feature::GFX90A_INSTS) && self.generation < Generation::Gfx10 => 8,
            generation if generation < Generation::Gfx10 => 10,
            _ if self.has(Feature::GFX10_3_INSTS) => 16,
            _ => 20,
        }
    }

    /// Whether a work group is spread over a pair of compute units.
    fn pairs_compute_units(&self) -> bool {
        self.generation >= Generation::Gfx10 && !self.has(Feature::CUMODE)
    }

    /// The execution units that the waves of a work group share.
    pub fn eus_per_cu(&self) -> u32 {
        let is_half = self.generation >= Generation::Gfx10 && self.has(Feature::CUMODE);
        if is_half && !self.has(Feature::GFX1250_INSTS) { 2 } else { 4 }
    }

    pub fn lds_bytes(&self) -> u32 {
        let sizes = [
            (Feature::ADDRESSABLELOCALMEMORYSIZE65536, 65536),
            (Feature::ADDRESSABLELOCALMEMORYSIZE163840, 163840),
            (Feature::ADDRESSABLELOCALMEMORYSIZE327680, 327680),
        ];
        let addressable = sizes.into_iter().find(|size| self.has(size.0)).map_or(32768, |size| size.1);
        addressable << u32::from(self.pairs_compute_units())
    }

    /// The least and the most waves for each execution unit, over a range of work-group sizes.
    pub fn work_group_occupancy(&self, lds_bytes: u32, sizes: (u32, u32)) -> (u32, u32) {
        let groups_by_lds = self.lds_bytes() / lds_bytes.max(1);
        if groups_by_lds == 0 {
            return (1, 1);
        }
        let slots = self.max_waves_per_eu() * self.eus_per_cu();
        let barriers = if self.pairs_compute_units() { 32 } else { 16 };
        let groups_of = |waves: u32| if waves == 1 { slots } else { barriers.min(slots / waves) }.min(groups_by_lds);
        let (small, large) = (sizes.0.div_ceil(self.wave_size()), sizes.1.div_ceil(self.wave_size()));
        let (many, few) = (groups_of(small), groups_of(large));
        let (with_small, with_large) = (small * many, large * few);
        let (least, most) = if with_large >= with_small {
            (with_small, with_large)
        } else {
            // A size between the two ends may fit as many groups as an end does, with fewer or more waves in each.
            let shrink = with_large.saturating_sub(slots.div_ceil(few + 1) * few) / few;
            let grow = (slots - with_small) / many;
            (with_large - few * shrink.min(large - small), with_small + many * grow.min(large - small))
        };
        let in_range = |waves: u32| waves.clamp(1, self.max_waves_per_eu());
        (in_range(least / self.eus_per_cu()), in_range(most.div_ceil(self.eus_per_cu())))
    }

    pub fn total_sgprs(&self) -> u32 {
        if self.isa_major() >= 8 { 800 } else { 512 }
    }

    pub fn addressable_sgprs(&self) -> u32 {
        match self.isa_major() {
            _ if self.has(Feature::SGPR_INIT_BUG) => 96,
            10.. => 106,
            8.. => 102,
            _ => 104,
        }
    }

    fn sgprs_for_each_of(&self, waves: u32) -> u32 {
        let trap = if self.has(Feature::TRAP_HANDLER) { TRAP_SGPRS } else { 0 };
        round_down((self.total_sgprs() / waves).saturating_sub(trap), if self.isa_major() >= 8 { 16 } else { 8 })
    }

    /// The fewest SGPRs that rule out more than `waves`.
    pub fn min_sgprs(&self, waves: u32) -> u32 {
        if self.isa_major() >= 10 || waves >= self.max_waves_per_eu() {
            return 0;
        }
        (self.sgprs_for_each_of(waves + 1) + 1).min(self.addressable_sgprs())
    }

    /// The most SGPRs that allow `waves`. Unless `addressable`, those behind VCC and the like count too.
    pub fn max_sgprs(&self, waves: u32, addressable: bool) -> u32 {
        match self.isa_major() {
            10.. if addressable => self.addressable_sgprs(),
            10.. => 108,
            8.. if !addressable => self.sgprs_for_each_of(waves).min(112),
            _ => self.sgprs_for_each_of(waves).min(self.addressable_sgprs()),
        }
    }

    pub fn waves_with_sgprs(&self, sgprs: u32) -> u32 {
        let steps: &[u32] = match self.generation {
            Generation::Gfx6 | Generation::Gfx7 => &[48, 56, 64, 72, 80],
            Generation::Gfx8 | Generation::Gfx9 => &[80, 88, 100],
            _ => return self.max_waves_per_eu(),
        };
        10 - steps.iter().filter(|&&step| sgprs > step).count() as u32
    }

    /// Scales a count for wave64 to this wave size.
    fn for_wave_size(&self, vgprs: u32) -> u32 {
        vgprs << u32::from(self.is_wave32())
    }

    pub fn vgpr_granule(&self, dynamic_block: u32) -> u32 {
        match dynamic_block {
            _ if self.has(Feature::GFX90A_INSTS) => 8,
            1.. => dynamic_block,
            _ if self.has(Feature::ALLOCATE1_5XVGPRS) => self.for_wave_size(12),
            _ if self.has(Feature::GFX10_3_INSTS) => self.for_wave_size(8),
            _ => self.for_wave_size(4),
        }
    }

    pub fn total_vgprs(&self) -> u32 {
        match self.generation {
            _ if self.has(Feature::GFX90A_INSTS) => 512,
            generation if generation < Generation::Gfx10 => 256,
            _ => self.for_wave_size(if self.has(Feature::ALLOCATE1_5XVGPRS) { 768 } else { 512 }),
        }
    }

    /// Without AGPRs.
    pub fn addressable_arch_vgprs(&self) -> u32 {
        if self.has(Feature::HAS_1024_ADDRESSABLE_VGPRS) { self.for_wave_size(512) } else { 256 }
    }

    /// With AGPRs, where the two share a file.
    pub fn addressable_vgprs(&self, dynamic_block: u32) -> u32 {
        match dynamic_block {
            _ if self.has(Feature::GFX90A_INSTS) => 512,
            0 => self.addressable_arch_vgprs(),
            _ => 8 * dynamic_block,
        }
    }

    pub fn waves_with_vgprs(&self, vgprs: u32, dynamic_block: u32) -> u32 {
        let allocated = vgprs.max(1).next_multiple_of(self.vgpr_granule(dynamic_block));
        (self.total_vgprs() / allocated).clamp(1, self.max_waves_per_eu())
    }

    fn vgprs_for_each_of(&self, waves: u32, dynamic_block: u32) -> u32 {
        round_down(self.total_vgprs() / waves, self.vgpr_granule(dynamic_block))
    }

    /// The fewest VGPRs that rule out more than `waves`.
    pub fn min_vgprs(&self, waves: u32, dynamic_block: u32) -> u32 {
        let addressable = self.addressable_vgprs(dynamic_block);
        let waves = waves.max(self.waves_with_vgprs(addressable, dynamic_block));
        let share = |waves| self.vgprs_for_each_of(waves, dynamic_block);
        if waves >= self.max_waves_per_eu() || share(waves) == share(self.max_waves_per_eu()) {
            return 0;
        }
        addressable.min(1 + share(waves + 1).min(share(waves) - self.vgpr_granule(dynamic_block)))
    }

    /// The most VGPRs that allow `waves`.
    pub fn max_vgprs(&self, waves: u32, dynamic_block: u32) -> u32 {
        self.vgprs_for_each_of(waves, dynamic_block).min(self.addressable_vgprs(dynamic_block))
    }
}

//! One processor with its features, as a triple, `-mcpu` and `-mattr` choose it.

use super::records::{FeatureBits, FeatureRecord, ProcessorRecord};
use super::tables::*;
use super::{PhysReg, RegClass};
use crate::diagnostic::Diagnostic;
use std::ops::Range;

table_id! {
    /// A feature of `-mattr`. The constants are its name in capitals, with `HAS_` before a leading digit.
    Feature, FeatureRecord, FEATURES
}

impl Feature {
    pub fn name(self) -> &'static str {
        self.record().name.text()
    }

    pub fn named(name: &str) -> Option<Feature> {
        FEATURES.binary_search_by_key(&name, |record| record.name.text()).ok().map(|number| Feature(number as u16))
    }
}

pub fn processor_names() -> impl Iterator<Item = &'static str> {
    PROCESSORS.iter().map(|processor| processor.name.text())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Os {
    Hsa,
    Pal,
    Mesa,
    Other,
}

#[derive(Clone)]
pub struct Subtarget {
    pub os: Os,
    pub generation: Generation,
    processor: &'static ProcessorRecord,
    features: FeatureBits,
    wave_size: u32,
    xnack: Option<bool>,
    mode_classes: &'static [u16],
}

impl std::fmt::Debug for Subtarget {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} wave{}", self.cpu(), self.wave_size)
    }
}

impl Subtarget {
    /// `cpu` may be empty. `features` is a list such as `+wavefrontsize64,-xnack`.
    pub fn new(triple: &str, cpu: &str, features: &str) -> Result<Subtarget, Diagnostic> {
        let os =
            match triple.split('-').skip(1).find(|part| part.starts_with("amd") && *part != "amd" || *part == "mesa3d")
            {
                Some("amdhsa") => Os::Hsa,
                Some("amdpal") => Os::Pal,
                Some("mesa3d") => Os::Mesa,
                _ => Os::Other,
            };
        let default_cpu = if os == Os::Hsa { "generic-hsa" } else { "generic" };
        let cpu = if cpu.is_empty() { default_cpu } else { cpu };
        let processor = PROCESSORS.iter().find(|processor| processor.name.text() == cpu).ok_or_else(|| {
            Diagnostic::unlocated(format!("unknown processor `{cpu}`")).suggesting(cpu, processor_names())
        })?;
        let mut subtarget = Subtarget {
            os,
            generation: Generation::Gfx6,
            processor,
            features: processor.features,
            wave_size: 64,
            xnack: None,
            mode_classes: &[],
        };
        subtarget.apply(&parse_features(features)?);
        if subtarget.has(Feature::WAVEFRONTSIZE32) && subtarget.has(Feature::WAVEFRONTSIZE64) {
            return Err(Diagnostic::unlocated("the features ask for both wave32 and wave64")
                .with_help("give one of `+wavefrontsize32` and `+wavefrontsize64`"));
        }
        Ok(subtarget)
    }

    fn apply(&mut self, choices: &[(Feature, bool)]) {
        use Feature as F;
        let chosen = |feature| choices.iter().rev().find(|choice| choice.0 == feature).map(|choice| choice.1);
        let everywhere = [F::PROMOTE_ALLOCA, F::LOAD_STORE_OPT, F::ENABLE_DS128, F::ENABLE_PRT_STRICT_NULL];
        let on_hsa = [F::FLAT_FOR_GLOBAL, F::UNALIGNED_ACCESS_MODE, F::TRAP_HANDLER];
        let on_hsa = if self.os == Os::Hsa { &on_hsa[..] } else { &[] };
        everywhere.iter().chain(on_hsa).for_each(|&feature| self.set(feature, true));
        let wave_sizes = [F::WAVEFRONTSIZE16, F::WAVEFRONTSIZE32, F::WAVEFRONTSIZE64];
        if wave_sizes.iter().any(|&size| choices.contains(&(size, true))) {
            wave_sizes.iter().for_each(|&size| self.set(size, false));
        }
        choices.iter().for_each(|&(feature, on)| self.set(feature, on));
        self.xnack = chosen(F::XNACK);

        let generations = [
            (F::GFX12, Generation::Gfx12),
            (F::GFX11, Generation::Gfx11),
            (F::GFX10, Generation::Gfx10),
            (F::GFX9, Generation::Gfx9),
            (F::VOLCANIC_ISLANDS, Generation::Gfx8),
            (F::SEA_ISLANDS, Generation::Gfx7),
            (F::SOUTHERN_ISLANDS, Generation::Gfx6),
        ];
        let stated = generations.into_iter().find(|&(feature, _)| self.has(feature)).map(|(_, generation)| generation);
        self.generation = stated.unwrap_or(if self.os == Os::Hsa { Generation::Gfx7 } else { Generation::Gfx6 });
        if stated.is_some() && !self.has(F::WAVEFRONTSIZE32) && !self.has(F::WAVEFRONTSIZE64) {
            self.set(if self.generation >= Generation::Gfx10 { F::WAVEFRONTSIZE32 } else { F::WAVEFRONTSIZE64 }, true);
        }
        self.wave_size = if self.has(F::WAVEFRONTSIZE32) { 32 } else { 64 };
        if chosen(F::FLAT_FOR_GLOBAL).is_none() {
            let wanted = self.has(F::FLAT_FOR_GLOBAL) || self.generation >= Generation::Gfx8;
            self.set(F::FLAT_FOR_GLOBAL, wanted && self.has(F::FLAT_ADDRESS_SPACE));
        }
        // The modes list every combination of the features that matter, fewer before more.
        let fits = |needed: &FeatureBits| needed.iter().zip(&self.features).all(|(needed, has)| needed & !has == 0);
        self.mode_classes =
            MODES.iter().rfind(|mode| fits(&mode.features)).unwrap_or(&MODES[0]).classes.of(&NUMBER_LISTS);
    }

    /// Turning a feature on brings those that it implies; turning it off drops those that imply it.
    fn set(&mut self, feature: Feature, on: bool) {
        if on {
            self.features.iter_mut().zip(feature.record().implied).for_each(|(word, implied)| *word |= implied);
            return;
        }
        for other in Feature::all().filter(|other| has_bit(&other.record().implied, feature.index())) {
            self.features[other.index() / 64] &= !(1 << (other.index() % 64));
        }
    }

    #[inline]
    pub fn has(&self, feature: Feature) -> bool {
        has_bit(&self.features, feature.index())
    }

    pub fn cpu(&self) -> &'static str {
        self.processor.name.text()
    }

    /// The first number of the instruction set's version: 9 for gfx906.
    pub fn isa_major(&self) -> u32 {
        self.processor.isa_major as u32
    }

    pub fn wave_size(&self) -> u32 {
        self.wave_size
    }

    pub fn is_wave32(&self) -> bool {
        self.wave_size == 32
    }

    /// Whether code must allow for replayed memory instructions.
    pub fn may_replay(&self) -> bool {
        self.has(Feature::XNACK_SUPPORT) && self.xnack != Some(false)
    }

    pub fn needs_aligned_vgprs(&self) -> bool {
        self.has(Feature::VGPR_ALIGN2)
    }

    /// The bits that one step of a scalar load's offset stands for, and the offsets that are sure to encode.
    pub fn scalar_load_offsets(&self) -> (u32, Range<i64>) {
        match self.generation {
            generation if generation < Generation::Gfx8 => (32, 0..1 << 8),
            Generation::Gfx8 => (8, 0..1 << 20),
            generation if generation < Generation::Gfx12 => (8, -(1 << 20)..1 << 20),
            _ => (8, -(1 << 23)..1 << 23),
        }
    }

    pub fn copies_agprs_through_vgpr(&self) -> bool {
        self.has(Feature::MAI_INSTS) && !self.has(Feature::GFX90A_INSTS)
    }

    pub fn uses_flat_scratch(&self) -> bool {
        self.has(Feature::ARCHITECTED_FLAT_SCRATCH)
            || self.has(Feature::ENABLE_FLAT_SCRATCH) && self.has(Feature::FLAT_SCRATCH_INSTS)
    }

    pub fn exec(&self) -> PhysReg {
        if self.is_wave32() { PhysReg::EXEC_LO } else { PhysReg::EXEC }
    }

    pub fn vcc(&self) -> PhysReg {
        if self.is_wave32() { PhysReg::VCC_LO } else { PhysReg::VCC }
    }

    /// The widest class that a register of `class` could move to: with AGPRs, vector values can live in either bank.
    pub fn widest_legal_class(&self, class: RegClass) -> RegClass {
        let (bits, aligned) = (class.size_bits(), class.tuple_alignment() == 2);
        let is_plain = || [RegClass::vgprs(bits, aligned), RegClass::agprs(bits, aligned)].contains(&Some(class));
        let can_widen =
            self.has(Feature::MAI_INSTS) && !class.has_sgprs() && !(288..=384).contains(&bits) && is_plain();
        can_widen.then(|| RegClass::vector_registers(bits, aligned)).flatten().unwrap_or(class)
    }

    pub(super) fn processor_index(&self) -> usize {
        (std::ptr::from_ref(self.processor).addr() - PROCESSORS.as_ptr().addr()) / size_of::<ProcessorRecord>()
    }

    pub(super) fn mode_classes(&self) -> &'static [u16] {
        self.mode_classes
    }
}

fn parse_features(list: &str) -> Result<Vec<(Feature, bool)>, Diagnostic> {
    let parse = |word: &str| {
        let name = word.trim_start_matches(['+', '-']);
        let feature = Feature::named(name).ok_or_else(|| {
            Diagnostic::unlocated(format!("unknown feature `{name}`"))
                .suggesting(name, Feature::all().map(Feature::name))
        })?;
        Ok((feature, !word.starts_with('-')))
    };
    list.split(',').map(str::trim).filter(|word| !word.is_empty()).map(parse).collect()
}

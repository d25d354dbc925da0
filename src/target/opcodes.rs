//! Opcodes, and what the tables say of each.

use super::records::{OpcodeRecord, SignatureRecord};
use super::tables::*;
use super::{GcnFlags, OperandInfo, OperandName, PhysReg, Property};

table_id! {
    /// An opcode. Pseudo opcodes have constants under LLVM's names, except the buffer, image, vector compare, SDWA and
    /// DPP families; [`Opcode::named`] finds any.
    Opcode, OpcodeRecord, OPCODES, OPCODES_BY_NAME
}

/// A mapping between opcodes, such as from `_e64` to `_e32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relation(pub(super) u16);

/// The shape of an image instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageFacts {
    pub encoding: u16,
    pub data_words: u16,
    pub address_words: u16,
    pub extra_arguments: u16,
    pub traits: ImageTraits,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct ImageTraits: u16 {
        const STORE = 1;
        const ATOMIC = 1 << 1;
        const ATOMIC_PAIR = 1 << 2;
        const SAMPLER = 1 << 3;
        const GATHER4 = 1 << 4;
        const GRADIENTS = 1 << 5;
        const G16 = 1 << 6;
        const COORDINATES = 1 << 7;
        const LOD_CLAMP_OR_MIP = 1 << 8;
        const HAS_D16 = 1 << 9;
        const MSAA = 1 << 10;
        const BVH = 1 << 11;
        const A16 = 1 << 12;
        const NO_RETURN = 1 << 13;
    }
}

impl Opcode {
    #[inline]
    fn signature(self) -> &'static SignatureRecord {
        &SIGNATURES[self.record().signature as usize]
    }

    #[inline]
    pub fn properties(self) -> Property {
        Property::from_bits_retain(self.signature().properties)
    }

    /// Whether it has any of `properties`.
    #[inline]
    pub fn has(self, properties: Property) -> bool {
        self.properties().intersects(properties)
    }

    #[inline]
    pub fn gcn_flags(self) -> GcnFlags {
        GcnFlags::from_bits_retain(self.signature().gcn_flags)
    }

    /// Whether it has any of `flags`.
    #[inline]
    pub fn is(self, flags: GcnFlags) -> bool {
        self.gcn_flags().intersects(flags)
    }

    /// The explicit operands, defs first.
    #[inline]
    pub fn operands(self) -> &'static [OperandInfo] {
        self.signature().operands.of(&OPERAND_LISTS)
    }

    pub fn def_count(self) -> usize {
        self.signature().defs as usize
    }

    pub fn operand_index(self, name: OperandName) -> Option<usize> {
        self.operands().iter().position(|operand| operand.name() == Some(name))
    }

    #[inline]
    pub fn implicit_defs(self) -> &'static [PhysReg] {
        self.signature().implicit_defs.of(&REGISTER_LISTS)
    }

    #[inline]
    pub fn implicit_uses(self) -> &'static [PhysReg] {
        self.signature().implicit_uses.of(&REGISTER_LISTS)
    }

    pub fn scheduling_class(self) -> usize {
        self.signature().scheduling_class as usize
    }

    pub fn image_facts(self) -> Option<ImageFacts> {
        let &[encoding, data_words, address_words, extra_arguments, traits] = self.signature().image.of(&NUMBER_LISTS)
        else {
            return None;
        };
        let traits = ImageTraits::from_bits_retain(traits);
        Some(ImageFacts { encoding, data_words, address_words, extra_arguments, traits })
    }

    pub fn related(self, relation: Relation) -> Option<Opcode> {
        let relation = &RELATIONS[usize::from(relation.0)];
        let position = relation.from.of(&NUMBER_LISTS).binary_search(&self.0).ok()?;
        Some(Opcode(relation.to.of(&NUMBER_LISTS)[position]))
    }

    /// Whether it belongs to AMDGPU rather than to every target.
    pub fn is_target_specific(self) -> bool {
        self > Opcode::G_UBFX
    }

    /// Whether it is one of GlobalISel's opcodes for every target.
    pub fn is_generic(self) -> bool {
        (Opcode::G_ADD..=Opcode::G_UBFX).contains(&self)
    }

    pub fn is_debug(self) -> bool {
        (Opcode::DBG_VALUE..=Opcode::DBG_LABEL).contains(&self)
    }
}

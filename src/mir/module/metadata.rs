//! Metadata nodes.
//!
//! llc numbers the nodes that the IR uses from 0, and each machine function's own nodes after those. It drops the
//! IR's other nodes, the loose ones, although machine code may name them. mirc keeps them, under much higher numbers.

use std::num::NonZeroU32;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::diagnostic::Span;
use crate::mir::Text;

/// A metadata node. A node of the IR is printed with this number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MetadataId(NonZeroU32);

impl MetadataId {
    pub fn new(number: u32) -> MetadataId {
        MetadataId(NonZeroU32::MIN.saturating_add(number))
    }

    pub fn number(self) -> u32 {
        self.0.get() - 1
    }
}

/// A tuple that `machineMetadataNodes` can hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineMetadata {
    pub is_distinct: bool,
    pub operands: Vec<MetadataOperand>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetadataOperand {
    Node(MetadataId),
    /// The text between the quotes.
    String(Text),
}

#[derive(Debug, Default)]
pub(crate) struct ModuleMetadata {
    /// The text after each node's `=`, with printed numbers in it. The loose nodes come last.
    pub texts: Vec<Box<str>>,
    /// How many nodes the IR uses.
    pub used: u32,
    pub first_loose_number: u32,
    /// By written number.
    pub ids: FxHashMap<u32, MetadataId>,
    /// The loose nodes that a function prints as its own when a memory operand leads to them.
    pub loose_tuples: FxHashMap<MetadataId, MachineMetadata>,
    /// The loose expressions and locations, which an operand spells out instead of naming.
    pub spelled_out: FxHashMap<MetadataId, Span>,
    pub locations: OnceLock<FxHashMap<Box<str>, MetadataId>>,
}

impl ModuleMetadata {
    pub fn id_at(&self, position: u32) -> MetadataId {
        MetadataId::new(position.checked_sub(self.used).map_or(position, |loose| self.first_loose_number + loose))
    }

    pub fn is_loose(&self, id: MetadataId) -> bool {
        self.texts.len() > self.used as usize && id.number() >= self.first_loose_number
    }

    /// How many nodes of its own a function has numbers for.
    pub fn room_for_own_nodes(&self) -> u32 {
        match self.texts.len() as u32 {
            count if count == self.used => u32::MAX,
            count => self.first_loose_number - count,
        }
    }

    pub fn text(&self, id: MetadataId) -> Option<&str> {
        let position = match self.is_loose(id) {
            true => self.used + (id.number() - self.first_loose_number),
            false => Some(id.number()).filter(|&number| number < self.used)?,
        };
        self.texts.get(position as usize).map(|text| &**text)
    }

    /// The node that the IR uses for this `!DILocation(...)`.
    pub fn numbered_location(&self, text: &str) -> Option<MetadataId> {
        let defined = self.ids.values().filter(|&&id| !self.is_loose(id));
        let nodes = defined.map(|&id| (&self.texts[id.number() as usize], id));
        let locations = nodes.filter(|node| node.0.starts_with("!DILocation")).map(|(text, id)| (text.clone(), id));
        self.locations.get_or_init(|| locations.collect()).get(text).copied()
    }
}

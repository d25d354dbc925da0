//! The input file, and what machine functions need to know of its embedded LLVM IR.

mod body;
mod function;

use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

pub use body::{IrBody, IrValue};
pub use function::{Attributes, CallingConvention, IrFunction};

use crate::diagnostic::{Diagnostic, Span};
use crate::target::Subtarget;

/// A metadata node, by the number that it is printed with.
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

/// A global variable, function, alias or ifunc.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Global {
    pub address_space: u32,
    /// Its position in [`Module::functions`], if it is a function.
    pub function: Option<usize>,
    /// Its definition, or a function's first line.
    pub span: Span,
}

/// The target of functions whose attributes name no other.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TargetName {
    pub triple: String,
    pub cpu: String,
    pub features: String,
}

impl TargetName {
    /// The function attributes that stand for the processor and the features, if they are given.
    pub fn attributes(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [("target-cpu", &*self.cpu), ("target-features", &self.features)].into_iter().filter(|pair| !pair.1.is_empty())
    }
}

#[derive(Debug, Default)]
pub struct Module {
    pub(crate) source: String,
    pub target: TargetName,
    /// The lines of the embedded IR, with their indentation.
    pub ir: Option<Span>,
    /// In the IR's order. If there is no IR, a stub for each machine function.
    pub functions: Vec<IrFunction>,
    /// By name, without `@`, quotes or escapes.
    pub globals: FxHashMap<Box<str>, Global>,
    /// The text after the `=` of each node, by printed number. The references in it are printed numbers too.
    pub(crate) metadata: Vec<Box<str>>,
    /// The printed number of each node, by written number.
    pub(crate) metadata_ids: FxHashMap<u32, MetadataId>,
    /// How many nodes the IR's globals and functions lead to. llc drops the others, which come after them here.
    pub(crate) reached_metadata: usize,
    /// The pieces of the IR that are printed differently, in order.
    pub(crate) ir_edits: Vec<(Span, String)>,
    pub(crate) ir_names_triple: bool,
    locations: OnceLock<FxHashMap<Box<str>, MetadataId>>,
    subtargets: Mutex<Vec<(String, String, Arc<Subtarget>)>>,
}

impl Module {
    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn function_named(&self, name: &str) -> Option<&IrFunction> {
        Some(&self.functions[self.globals.get(name)?.function?])
    }

    /// A node's text, such as `!{!1, i32 4}`. `None` for a node that belongs to a machine function.
    pub fn metadata(&self, id: MetadataId) -> Option<&str> {
        self.metadata.get(id.number() as usize).map(|text| &**text)
    }

    /// Whether an operand spells the node out instead of naming it.
    pub(crate) fn prints_in_place(&self, id: MetadataId) -> bool {
        let starts = |node: &str| node.starts_with("!DIExpression") || node.starts_with("!DILocation");
        id.number() as usize >= self.reached_metadata && self.metadata(id).is_some_and(starts)
    }

    /// The node of the IR that is this `!DILocation(...)`.
    pub(crate) fn numbered_location(&self, text: &str) -> Option<MetadataId> {
        let nodes = self.metadata[..self.reached_metadata].iter().zip((0..).map(MetadataId::new));
        let locations = nodes.filter(|node| node.0.starts_with("!DILocation")).map(|(text, id)| (text.clone(), id));
        self.locations.get_or_init(|| locations.collect()).get(text).copied()
    }

    /// The subtarget that a function's attributes choose. Functions that choose the same one share it.
    pub fn subtarget_of(&self, function: &IrFunction) -> Result<Arc<Subtarget>, Diagnostic> {
        let cpu = function.attributes.get("target-cpu").unwrap_or(&self.target.cpu);
        let features = match (function.attributes.get("target-features"), self.target.features.as_str()) {
            (Some(own), "") => own.to_owned(),
            (Some(own), added) if !own.is_empty() => format!("{own},{added}"),
            (_, added) => added.to_owned(),
        };
        let mut known = self.subtargets.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if let Some((.., subtarget)) = known.iter().find(|entry| entry.0 == cpu && entry.1 == features) {
            return Ok(subtarget.clone());
        }
        let subtarget = Arc::new(Subtarget::new(&self.target.triple, cpu, &features)?);
        known.push((cpu.to_owned(), features, subtarget.clone()));
        Ok(subtarget)
    }
}

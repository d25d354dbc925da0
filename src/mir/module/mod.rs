//! The input file, and what machine functions need to know of its embedded LLVM IR.

mod function;
mod metadata;
mod source;

use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

pub use function::{Attributes, CallingConvention, IrFunction};
pub(crate) use metadata::ModuleMetadata;
pub use metadata::{MachineMetadata, MetadataId, MetadataOperand};
pub use source::Source;

use crate::diagnostic::{Diagnostic, Span};
use crate::target::Subtarget;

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
    pub(crate) source: Source,
    pub target: TargetName,
    /// The lines of the embedded IR, with their indentation.
    pub ir: Option<Span>,
    /// In the IR's order. If there is no IR, a stub for each machine function.
    pub functions: Vec<IrFunction>,
    /// By name, without `@`, quotes or escapes.
    pub globals: FxHashMap<Box<str>, Global>,
    pub(crate) metadata: ModuleMetadata,
    /// The pieces of the IR that are printed differently, in order.
    pub(crate) ir_edits: Vec<(Span, String)>,
    pub(crate) ir_names_triple: bool,
    sync_scopes: std::sync::OnceLock<Vec<Box<str>>>,
    subtargets: Mutex<FxHashMap<(String, String), Arc<Subtarget>>>,
}

impl Module {
    #[inline]
    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn function_named(&self, name: &str) -> Option<&IrFunction> {
        Some(&self.functions[self.globals.get(name)?.function?])
    }

    /// A node's text, such as `!{!1, i32 4}`. `None` for a node that belongs to a machine function.
    pub fn metadata(&self, id: MetadataId) -> Option<&str> {
        self.metadata.text(id)
    }

    /// The name of the scope that a fence gives by number. After the two that always exist, llc numbers scopes as it
    /// meets them in the file, and then those that its scheduler asks about.
    pub fn sync_scope(&self, number: usize) -> Option<&str> {
        let number_scopes = || {
            let written = self.source.split("syncscope(\"").skip(1).filter_map(|rest| Some(rest.split_once('"')?.0));
            let asked = ["wavefront", "wavefront-one-as", "singlethread-one-as"];
            let mut seen = rustc_hash::FxHashSet::default();
            let names = ["singlethread", ""].into_iter().chain(written).chain(asked);
            names.filter(|&name| seen.insert(name)).map(Box::from).collect()
        };
        self.sync_scopes.get_or_init(number_scopes).get(number).map(|name| &**name)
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
        let subtarget = match known.entry((cpu.to_owned(), features)) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => {
                let subtarget = Subtarget::new(&self.target.triple, cpu, &entry.key().1)?;
                entry.insert(Arc::new(subtarget)).clone()
            }
        };
        Ok(subtarget)
    }
}

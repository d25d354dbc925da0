//! Numbers a function's own metadata nodes, after the module's, in the order in which its instructions reach them.

use rustc_hash::FxHashMap;

use crate::mir::{Function, MachineMetadata, MetadataId, MetadataOperand};

#[derive(Default)]
pub(super) struct Numbering<'a> {
    numbers: FxHashMap<MetadataId, u32>,
    /// By printed number.
    nodes: Vec<(u32, &'a MachineMetadata)>,
}

impl<'a> Numbering<'a> {
    pub fn of(function: &'a Function) -> Numbering<'a> {
        let (shared, mut numbering) = (&function.module.metadata, Numbering::default());
        if function.header.metadata.is_empty() && shared.loose_tuples.is_empty() {
            return numbering;
        }
        let own_node = |id: MetadataId| {
            let listed = || function.header.metadata.get(id.number().checked_sub(shared.used)? as usize);
            shared.loose_tuples.get(&id).or_else(listed)
        };
        let mut pending = Vec::new();
        for root in function.all_insts().flat_map(|inst| inst.memory()).flat_map(|access| access.metadata()).flatten() {
            pending.push(root);
            while let Some(id) = pending.pop() {
                let Some(node) = own_node(id).filter(|_| !numbering.numbers.contains_key(&id)) else { continue };
                let number = shared.used + numbering.nodes.len() as u32;
                numbering.numbers.insert(id, number);
                numbering.nodes.push((number, node));
                pending.extend(node.operands.iter().rev().filter_map(|operand| match operand {
                    MetadataOperand::Node(id) => Some(*id),
                    MetadataOperand::String(_) => None,
                }));
            }
        }
        numbering
    }

    pub fn number(&self, id: MetadataId) -> u32 {
        self.numbers.get(&id).copied().unwrap_or(id.number())
    }

    /// The entries of `machineMetadataNodes`.
    pub fn definitions(&self, function: &Function) -> Vec<String> {
        let operand = |operand: &MetadataOperand| match *operand {
            MetadataOperand::Node(id) => format!("!{}", self.number(id)),
            MetadataOperand::String(text) => format!("!\"{}\"", function.text(text)),
        };
        let definition = |(number, node): &(u32, &MachineMetadata)| {
            let operands: Vec<String> = node.operands.iter().map(operand).collect();
            format!("!{number} = {}!{{{}}}", if node.is_distinct { "distinct " } else { "" }, operands.join(", "))
        };
        self.nodes.iter().map(definition).collect()
    }
}

//! Numbers a function's own metadata nodes, after the module's, in the order in which its instructions reach them.

use crate::mir::{Function, MetadataId, MetadataOperand};

#[derive(Default)]
pub(super) struct Numbering {
    /// How many nodes the module has.
    first: u32,
    /// The printed number of each of the function's nodes that is reached.
    numbers: Vec<Option<u32>>,
    /// Their positions in the header, by printed number.
    order: Vec<usize>,
}

impl Numbering {
    pub fn of(function: &Function) -> Numbering {
        let nodes = &function.header.metadata;
        if nodes.is_empty() {
            return Numbering::default();
        }
        let first = function.module.metadata.len() as u32;
        let mut numbering = Numbering { first, numbers: vec![None; nodes.len()], order: Vec::new() };
        let mut pending = Vec::new();
        for root in function.all_insts().flat_map(|inst| inst.memory()).flat_map(|access| access.metadata()).flatten() {
            pending.push(root);
            while let Some(id) = pending.pop() {
                let Some(position) = numbering.position(id).filter(|&at| numbering.numbers[at].is_none()) else {
                    continue;
                };
                numbering.numbers[position] = Some(first + numbering.order.len() as u32);
                numbering.order.push(position);
                pending.extend(nodes[position].operands.iter().rev().filter_map(|operand| match operand {
                    MetadataOperand::Node(id) => Some(*id),
                    MetadataOperand::String(_) => None,
                }));
            }
        }
        numbering
    }

    fn position(&self, id: MetadataId) -> Option<usize> {
        Some(id.number().checked_sub(self.first)? as usize).filter(|&position| position < self.numbers.len())
    }

    pub fn number(&self, id: MetadataId) -> u32 {
        self.position(id).and_then(|position| self.numbers[position]).unwrap_or(id.number())
    }

    /// The entries of `machineMetadataNodes`.
    pub fn definitions(&self, function: &Function) -> Vec<String> {
        let operand = |operand: &MetadataOperand| match *operand {
            MetadataOperand::Node(id) => format!("!{}", self.number(id)),
            MetadataOperand::String(text) => format!("!\"{}\"", function.text(text)),
        };
        let definition = |(&position, number): (&usize, u32)| {
            let node = &function.header.metadata[position];
            let operands: Vec<String> = node.operands.iter().map(operand).collect();
            format!("!{number} = {}!{{{}}}", if node.is_distinct { "distinct " } else { "" }, operands.join(", "))
        };
        self.order.iter().zip(self.first..).map(definition).collect()
    }
}

//! What a block's edges are when MIR does not spell them out.

use rustc_hash::FxHashSet;

use super::{BlockId, Function};
use crate::target::Property;

impl Function {
    /// The blocks that the block's instructions name, then the next block unless control cannot fall into it.
    pub fn implied_successors(&self, block: BlockId) -> Vec<BlockId> {
        let branches = self.bundles(block).filter(|inst| !inst.is_phi());
        let named = branches.flat_map(|inst| inst.operands()).filter_map(|operand| operand.as_block());
        let last = self.bundles(block).rfind(|inst| !inst.is_debug_or_probe());
        let stops = last.is_some_and(|last| last.bundle().any(|inst| inst.opcode().has(Property::BARRIER)));
        let mut seen = FxHashSet::default();
        named.chain(self.block(block).next_in_layout().filter(|_| !stops)).filter(|&next| seen.insert(next)).collect()
    }
}

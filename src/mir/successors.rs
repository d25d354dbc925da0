//! What a block's edges are when MIR does not spell them out.

use rustc_hash::FxHashSet;

use super::{BlockId, Function, Probability};
use crate::target::Property;

impl Probability {
    /// Makes the probabilities add up to one. Unknown ones share what the others leave.
    pub fn normalize(all: &mut [Probability]) {
        let whole = u64::from(Probability::CERTAIN.0);
        let count = all.len() as u64;
        let unknown = all.iter().filter(|&&one| one == Probability::UNKNOWN).count() as u64;
        let sum: u64 = all.iter().filter(|&&one| one != Probability::UNKNOWN).map(|one| u64::from(one.0)).sum();
        for one in all {
            one.0 = match u64::from(one.0) {
                _ if *one == Probability::UNKNOWN => whole.saturating_sub(sum) / unknown,
                known if unknown > 0 && sum <= whole => known,
                _ if sum == 0 => (whole + count / 2) / count,
                known => (known * whole + sum / 2) / sum,
            } as u32;
        }
    }
}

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

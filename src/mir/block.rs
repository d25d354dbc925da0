//! Blocks, their order and the edges between them.

use super::{BlockId, Function, InstId, Text};
use crate::diagnostic::Span;
use crate::target::{LaneMask, PhysReg};
use smallvec::SmallVec;

/// The chance of taking an edge, out of [`Probability::CERTAIN`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Probability(pub u32);

impl Probability {
    pub const CERTAIN: Probability = Probability(1 << 31);
    pub const UNKNOWN: Probability = Probability(u32::MAX);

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveIn {
    pub reg: PhysReg,
    pub lanes: LaneMask,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The label.
    pub span: Span,
    /// The name of its IR block, as printed after `bb.N.`.
    pub name: Text,
    /// What is printed between the parentheses after the label.
    pub attributes: Text,
    pub is_landing_pad: bool,
    pub is_asm_branch_target: bool,
    pub is_address_taken: bool,
    pub live_ins: Vec<LiveIn>,
    successors: SmallVec<[BlockId; 2]>,
    probabilities: SmallVec<[Probability; 2]>,
    predecessors: SmallVec<[BlockId; 2]>,
    next: Option<BlockId>,
    pub(super) first: Option<InstId>,
    pub(super) last: Option<InstId>,
}

impl Block {
    pub fn successors(&self) -> &[BlockId] {
        &self.successors
    }

    /// One for each successor.
    pub fn probabilities(&self) -> &[Probability] {
        &self.probabilities
    }

    /// In the order in which the edges were added.
    pub fn predecessors(&self) -> &[BlockId] {
        &self.predecessors
    }

    pub fn next_in_layout(&self) -> Option<BlockId> {
        self.next
    }

    pub fn first_inst(&self) -> Option<InstId> {
        self.first
    }

    pub fn add_live_in(&mut self, reg: PhysReg) {
        self.live_ins.push(LiveIn { reg, lanes: LaneMask::ALL });
    }

    /// Whether this very register is listed, with any lanes.
    pub fn has_live_in(&self, reg: PhysReg) -> bool {
        self.live_ins.iter().any(|live| live.reg == reg && live.lanes.any())
    }

    /// Sorts the live-ins by register and merges the entries of each.
    pub fn sort_live_ins(&mut self) {
        self.live_ins.sort_by_key(|live| live.reg);
        self.live_ins.dedup_by(|later, kept| {
            let is_same = later.reg == kept.reg;
            if is_same {
                kept.lanes |= later.lanes;
            }
            is_same
        });
    }
}

impl Function {
    /// More than every block's index.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub fn entry(&self) -> Option<BlockId> {
        self.blocks.ids().next()
    }

    /// In layout order.
    pub fn blocks(&self) -> impl Iterator<Item = BlockId> + Clone + '_ {
        std::iter::successors(self.entry(), |&block| self.blocks[block].next)
    }

    #[inline]
    pub fn block(&self, block: BlockId) -> &Block {
        &self.blocks[block]
    }

    /// For the block's public fields. A change of live-ins does not outdate analyses.
    pub fn block_mut(&mut self, block: BlockId) -> &mut Block {
        &mut self.blocks[block]
    }

    /// Adds an empty block after `previous`, or else at the end.
    pub fn add_block(&mut self, previous: Option<BlockId>) -> BlockId {
        let previous = previous.or(self.last_block);
        let next = previous.and_then(|previous| self.blocks[previous].next);
        let block = self.blocks.push(Block { next, ..Block::default() });
        if let Some(previous) = previous {
            self.blocks[previous].next = Some(block);
        }
        if next.is_none() {
            self.last_block = Some(block);
        }
        self.note_cfg_change();
        block
    }

    pub fn add_edge(&mut self, from: BlockId, to: BlockId, probability: Probability) {
        self.blocks[from].successors.push(to);
        self.blocks[from].probabilities.push(probability);
        self.blocks[to].predecessors.push(from);
        self.note_cfg_change();
    }

    pub fn probabilities_mut(&mut self, block: BlockId) -> &mut [Probability] {
        self.note_cfg_change();
        &mut self.blocks[block].probabilities
    }

    /// Makes the edge from `from` to `old` lead to `new`, which must not be a successor yet. Branches are left alone.
    pub fn redirect_edge(&mut self, from: BlockId, old: BlockId, new: BlockId) {
        if let Some(successor) = self.blocks[from].successors.iter_mut().find(|successor| **successor == old) {
            *successor = new;
            self.forget_predecessor(old, from);
            self.blocks[new].predecessors.push(from);
        }
    }

    fn forget_predecessor(&mut self, block: BlockId, predecessor: BlockId) {
        let predecessors = &mut self.blocks[block].predecessors;
        if let Some(position) = predecessors.iter().position(|&other| other == predecessor) {
            predecessors.remove(position);
        }
        self.note_cfg_change();
    }
}

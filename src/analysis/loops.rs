//! Natural loops and their nesting.

use super::Dominators;
use crate::mir::{BlockId, Function, IdVec};

crate::dense_id! {
    /// An inner loop has a lower number than the loops around it.
    pub LoopId, "loop"
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub header: BlockId,
    pub parent: Option<LoopId>,
    /// In reverse postorder of their headers.
    pub children: Vec<LoopId>,
    /// In reverse postorder, those of inner loops included.
    pub blocks: Vec<BlockId>,
    /// 1 for an outermost loop.
    pub depth: u32,
}

pub struct Loops {
    loops: IdVec<LoopId, Loop>,
    innermost: IdVec<BlockId, Option<LoopId>>,
    outermost: Vec<LoopId>,
}

impl Loops {
    pub fn compute(function: &Function, dominators: &Dominators) -> Loops {
        let innermost = IdVec::filled(function.block_count(), None);
        let mut loops = Loops { loops: IdVec::default(), innermost, outermost: Vec::new() };
        // A header comes after everything that it dominates, so inner loops are found first.
        dominators.postorder().iter().for_each(|&header| loops.find_loop(function, dominators, header));
        for &block in dominators.postorder().iter().rev() {
            let mut around = loops.innermost[block];
            if let Some(id) = around.filter(|&id| loops.loops[id].header == block) {
                let parent = loops.loops[id].parent;
                loops.loops[id].depth = parent.map_or(1, |parent| loops.loops[parent].depth + 1);
                parent.map_or(&mut loops.outermost, |parent| &mut loops.loops[parent].children).push(id);
            }
            while let Some(id) = around {
                loops.loops[id].blocks.push(block);
                around = loops.loops[id].parent;
            }
        }
        loops.outermost.reverse();
        loops
    }

    fn find_loop(&mut self, function: &Function, dominators: &Dominators, header: BlockId) {
        let predecessors = |block| {
            function.block(block).predecessors().iter().copied().filter(|&block| dominators.is_reachable(block))
        };
        let mut pending: Vec<_> = predecessors(header).filter(|&latch| dominators.dominates(header, latch)).collect();
        if pending.is_empty() {
            return;
        }
        let id = self.loops.push(Loop { header, parent: None, children: Vec::new(), blocks: Vec::new(), depth: 0 });
        self.innermost[header] = Some(id);
        while let Some(block) = pending.pop() {
            match self.around(block).last() {
                None => {
                    self.innermost[block] = Some(id);
                    pending.extend(predecessors(block));
                }
                Some(inner) if inner != id => {
                    self.loops[inner].parent = Some(id);
                    pending.extend(predecessors(self.loops[inner].header));
                }
                Some(_) => {}
            }
        }
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = LoopId> + use<> {
        self.loops.ids()
    }

    /// In postorder of their headers.
    pub fn outermost(&self) -> &[LoopId] {
        &self.outermost
    }

    pub fn innermost(&self, block: BlockId) -> Option<LoopId> {
        self.innermost.get(block).copied().flatten()
    }

    /// The loops that hold a block, from the inside out.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = LoopId> + '_ {
        std::iter::successors(self.innermost(block), |&id| self.loops[id].parent)
    }

    /// 0 outside of any loop.
    pub fn depth(&self, block: BlockId) -> u32 {
        self.innermost(block).map_or(0, |id| self.loops[id].depth)
    }

    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.around(block).find(|&around| around >= id) == Some(id)
    }

    /// Whether `block`, which is in the loop, has a successor outside of it.
    pub fn is_exiting(&self, function: &Function, id: LoopId, block: BlockId) -> bool {
        function.block(block).successors().iter().any(|&successor| !self.contains(id, successor))
    }

    /// The only block outside of the loop that leads to its header.
    pub fn predecessor(&self, function: &Function, id: LoopId) -> Option<BlockId> {
        let predecessors = function.block(self.loops[id].header).predecessors().iter().copied();
        let mut outside = predecessors.filter(|&block| !self.contains(id, block));
        outside.next().filter(|&first| outside.all(|other| other == first))
    }
}

impl std::ops::Index<LoopId> for Loops {
    type Output = Loop;
    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id]
    }
}

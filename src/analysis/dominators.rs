//! Depth-first orders of the blocks, and the dominator tree.

use crate::mir::{BlockId, Function, IdVec};
use smallvec::SmallVec;

#[derive(Clone, Default)]
struct Node {
    parent: Option<BlockId>,
    children: SmallVec<[BlockId; 2]>,
    depth: u32,
    /// The numbers, in a preorder of the tree, of the blocks that it dominates. Empty if it is unreachable.
    subtree: std::ops::Range<u32>,
}

pub struct Dominators {
    nodes: IdVec<BlockId, Node>,
    postorder: Vec<BlockId>,
}

/// A depth-first search from the entry, which takes successors in order.
struct Search {
    preorder: Vec<BlockId>,
    postorder: Vec<BlockId>,
    /// By position in `preorder`, as is each value.
    parents: Vec<usize>,
    positions: IdVec<BlockId, Option<usize>>,
}

impl Search {
    fn run(function: &Function) -> Search {
        let positions = IdVec::filled(function.block_count(), None);
        let mut search = Search { preorder: Vec::new(), postorder: Vec::new(), parents: Vec::new(), positions };
        let mut path = Vec::new();
        let mut found = function.entry();
        while found.is_some() || !path.is_empty() {
            if let Some(block) = found {
                search.parents.push(path.last().map_or(0, |&(parent, _)| parent));
                search.positions[block] = Some(search.preorder.len());
                path.push((search.preorder.len(), function.block(block).successors().iter()));
                search.preorder.push(block);
            }
            let Some((position, successors)) = path.last_mut() else { break };
            found = successors.copied().find(|&successor| search.positions[successor].is_none());
            if found.is_none() {
                search.postorder.push(search.preorder[*position]);
                path.pop();
            }
        }
        search
    }

    /// The immediate dominator of each position, by the semi-NCA method.
    fn immediate_dominators(&self, function: &Function) -> Vec<usize> {
        let count = self.preorder.len();
        let mut semi: Vec<usize> = (0..count).collect();
        // The least semidominator on the compressed path from each position up to `ancestors`.
        let (mut least, mut ancestors, mut path) = (semi.clone(), self.parents.clone(), Vec::new());
        for position in (1..count).rev() {
            let predecessors = function.block(self.preorder[position]).predecessors();
            for from in predecessors.iter().filter_map(|&block| self.positions[block]) {
                let mut top = from;
                while top > position && ancestors[top] > position {
                    path.push(top);
                    top = ancestors[top];
                }
                while let Some(below) = path.pop() {
                    least[below] = least[below].min(least[top]);
                    ancestors[below] = ancestors[top];
                    top = below;
                }
                semi[position] = semi[position].min(least[from]);
            }
            least[position] = semi[position];
        }
        let mut dominators = self.parents.clone();
        for position in 1..count {
            while dominators[position] > semi[position] {
                dominators[position] = dominators[dominators[position]];
            }
        }
        dominators
    }
}

impl Dominators {
    pub fn compute(function: &Function) -> Dominators {
        let search = Search::run(function);
        let parents = search.immediate_dominators(function);
        let mut sizes = vec![1; parents.len()];
        (1..parents.len()).rev().for_each(|position| sizes[parents[position]] += sizes[position]);
        let mut nodes = IdVec::filled(function.block_count(), Node::default());
        for (position, &block) in search.preorder.iter().enumerate() {
            let parent = (position > 0).then(|| search.preorder[parents[position]]);
            let (depth, start) = parent.map_or((0, 0), |parent| {
                let Node { depth, children, subtree, .. } = &nodes[parent];
                (depth + 1, children.last().map_or(subtree.start + 1, |&sibling| nodes[sibling].subtree.end))
            });
            nodes[block] = Node { parent, children: SmallVec::new(), depth, subtree: start..start + sizes[position] };
            parent.into_iter().for_each(|parent| nodes[parent].children.push(block));
        }
        Dominators { nodes, postorder: search.postorder }
    }

    /// The reachable blocks, each after its successors but for those that close a cycle.
    pub fn postorder(&self) -> &[BlockId] {
        &self.postorder
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        !self.nodes[block].subtree.is_empty()
    }

    /// The immediate dominator.
    pub fn parent(&self, block: BlockId) -> Option<BlockId> {
        self.nodes[block].parent
    }

    /// In the order in which a depth-first search of the CFG finds them.
    pub fn children(&self, block: BlockId) -> &[BlockId] {
        &self.nodes[block].children
    }

    pub fn depth(&self, block: BlockId) -> u32 {
        self.nodes[block].depth
    }

    /// A block dominates itself, and every unreachable block.
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        !self.is_reachable(below) || self.nodes[above].subtree.contains(&self.nodes[below].subtree.start)
    }

    pub fn nearest_common(&self, first: BlockId, second: BlockId) -> Option<BlockId> {
        std::iter::successors(Some(first), |&block| self.parent(block)).find(|&block| self.dominates(block, second))
    }
}

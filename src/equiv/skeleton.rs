//! Pairs the blocks of the two functions by walking both from the entry.
//!
//! A block with one way in, one way out and no effect counts as part of an edge, so splitting an edge changes nothing.

use super::program::Program;
use super::{BEFORE, Finding, Pair};
use crate::analysis::Dominators;
use crate::mir::{BlockId, IdVec};
use smallvec::SmallVec;

/// One way into a pair of blocks.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The last block before the target; `None` for the start of the function.
    pub from: Pair<Option<BlockId>>,
    /// Which argument of the target's phis it supplies.
    pub input: Pair<usize>,
}

pub struct Matched {
    pub blocks: Pair<BlockId>,
    pub edges: SmallVec<[Edge; 2]>,
}

pub struct Skeleton {
    /// A block comes after those that dominate it. Its rank is its position, counted from 1.
    pub matched: Vec<Matched>,
    /// 0 for a block that is unreachable or part of an edge.
    pub ranks: Pair<IdVec<BlockId, u32>>,
}

fn is_part_of_edge(program: &Program, block: BlockId) -> bool {
    let has_one_way_in = program.function.block(block).predecessors().len() == 1;
    let code = &program.blocks[block];
    has_one_way_in
        && Some(block) != program.function.entry()
        && code.exits.len() == 1
        && code.effects.range().is_empty()
}

/// The last block of the edge that leaves `from` for `to`, and the block that it ends in.
fn follow(program: &Program, mut from: BlockId, mut to: BlockId) -> (BlockId, BlockId) {
    while is_part_of_edge(program, to) {
        (from, to) = (to, program.blocks[to].exits[0]);
    }
    (from, to)
}

/// For each block, its successors with its own position among their predecessors.
type Outgoing = IdVec<BlockId, SmallVec<[(BlockId, usize); 2]>>;

pub fn outgoing_inputs(program: &Program) -> Outgoing {
    let mut outgoing = IdVec::filled(program.function.block_count(), SmallVec::new());
    for block in program.function.blocks() {
        for (input, &from) in program.function.block(block).predecessors().iter().enumerate() {
            outgoing[from].push((block, input));
        }
    }
    outgoing
}

impl Skeleton {
    pub fn new(programs: &Pair<Program>, dominators: &Dominators) -> Result<Skeleton, Finding> {
        let mut ranks = programs.each_ref().map(|program| IdVec::filled(program.function.block_count(), 0));
        let order = dominators.postorder().iter().rev().filter(|&&block| !is_part_of_edge(&programs[BEFORE], block));
        let mut matched: Vec<Matched> = Vec::new();
        for &block in order {
            matched.push(Matched { blocks: [block; 2], edges: SmallVec::new() });
            ranks[BEFORE][block] = matched.len() as u32;
        }
        let mut skeleton = Skeleton { matched, ranks };
        let [Some(before), Some(after)] = programs.each_ref().map(|program| program.function.entry()) else {
            return Ok(skeleton);
        };
        let input = [0, 1].map(|side| programs[side].function.block([before, after][side]).predecessors().len());
        skeleton.join([before, after], Edge { from: [None; 2], input });
        let outgoing = programs.each_ref().map(outgoing_inputs);
        for position in 0..skeleton.matched.len() {
            let blocks = skeleton.matched[position].blocks;
            skeleton.join_exits(programs, &outgoing, blocks).ok_or_else(|| {
                let spans = [0, 1].map(|side| Some(programs[side].function.block(blocks[side]).span));
                Finding::new("the two blocks do not lead on in the same way", spans)
            })?;
        }
        Ok(skeleton)
    }

    fn join_exits(&mut self, programs: &Pair<Program>, outgoing: &Pair<Outgoing>, blocks: Pair<BlockId>) -> Option<()> {
        let code = [0, 1].map(|side| &programs[side].blocks[blocks[side]]);
        ((code[0].exits.len(), code[0].goes_on) == (code[1].exits.len(), code[1].goes_on)).then_some(())?;
        for exit in 0..code[0].exits.len() {
            let ends = [0, 1].map(|side| follow(&programs[side], blocks[side], code[side].exits[exit]));
            let input_of = |side: usize| Some(outgoing[side][ends[side].0].iter().find(|to| to.0 == ends[side].1)?.1);
            let edge = Edge { from: ends.map(|end| Some(end.0)), input: [input_of(0)?, input_of(1)?] };
            self.join(ends.map(|end| end.1), edge).then_some(())?;
        }
        Some(())
    }

    /// Notes a way into two blocks, unless one of them has another partner.
    fn join(&mut self, [before, after]: Pair<BlockId>, edge: Edge) -> bool {
        let rank = self.ranks[0][before];
        let matched = &mut self.matched[rank as usize - 1];
        if self.ranks[1][after] != if matched.edges.is_empty() { 0 } else { rank } {
            return false;
        }
        (self.ranks[1][after], matched.blocks[1]) = (rank, after);
        matched.edges.push(edge);
        true
    }

    pub fn at(&self, rank: u32) -> &Matched {
        &self.matched[rank as usize - 1]
    }
}

//! Chooses the blocks in which each location needs a phi.

use super::placement::Gaps;
use super::program::{Location, Origin, Program, Threads};
use crate::analysis::Dominators;
use crate::mir::{BlockId, IdVec};
use smallvec::SmallVec;

#[derive(Default)]
struct Accesses {
    /// Each block that writes a location, once.
    writes: Vec<(Location, BlockId)>,
    /// The blocks that read a location before they write it.
    exposed: Vec<(Location, BlockId)>,
}

impl Accesses {
    fn collect(program: &Program, dominators: &Dominators, gaps: &Gaps) -> Accesses {
        let mut found = Accesses::default();
        let mut last_touch: IdVec<Location, Option<BlockId>> = IdVec::filled(program.locations.len(), None);
        let mut last_write = last_touch.clone();
        for &block in dominators.postorder() {
            let mut touch = |location: Location, reads: bool, writes: bool| {
                if last_touch[location].replace(block) != Some(block) && reads {
                    found.exposed.push((location, block));
                }
                if writes && last_write[location].replace(block) != Some(block) {
                    found.writes.push((location, block));
                }
            };
            Location::EXEC.into_iter().for_each(|location| touch(location, true, false));
            touch(Location::MEMORY, true, program.writes_memory(block));
            for index in program.blocks[block].operations.range() {
                let operation = &program.operations[index];
                for source in program.sources_of(operation) {
                    if let Origin::Place(place) = source.origin {
                        touch(place.location, true, false);
                    }
                }
                let keeps_threads = gaps.contains(index) && operation.threads != Threads::Wave;
                for target in program.targets_of(operation) {
                    touch(target.location, keeps_threads || !target.half.is_empty(), true);
                }
            }
        }
        found.writes.sort_unstable();
        found
    }

    /// The locations that some read may get from more than one place.
    fn merged(&self, count: usize, dominators: &Dominators) -> IdVec<Location, bool> {
        let mut only_writer = IdVec::filled(count, None);
        for writes in self.writes.chunk_by(|first, second| first.0 == second.0) {
            only_writer[writes[0].0] = (writes.len() == 1).then_some(writes[0].1);
        }
        let mut merged = IdVec::filled(count, false);
        for &(location, block) in &self.exposed {
            let comes_first = |writer: BlockId| writer != block && dominators.dominates(writer, block);
            merged[location] |= !only_writer[location].is_some_and(comes_first);
        }
        merged
    }
}

fn frontiers(program: &Program, dominators: &Dominators) -> IdVec<BlockId, SmallVec<[BlockId; 2]>> {
    let mut frontiers: IdVec<_, SmallVec<_>> = IdVec::filled(program.function.block_count(), SmallVec::new());
    for &block in dominators.postorder() {
        let predecessors = program.function.block(block).predecessors().iter();
        for &from in predecessors.filter(|&&from| dominators.is_reachable(from)) {
            let above = std::iter::successors(Some(from), |&runner| dominators.parent(runner));
            for runner in above.take_while(|&runner| Some(runner) != dominators.parent(block)) {
                if frontiers[runner].last() == Some(&block) {
                    break;
                }
                frontiers[runner].push(block);
            }
        }
    }
    frontiers
}

pub fn place_phis(program: &Program, dominators: &Dominators, gaps: &Gaps) -> IdVec<BlockId, Vec<Location>> {
    let mut phis = IdVec::filled(program.function.block_count(), Vec::new());
    let frontiers = frontiers(program, dominators);
    if frontiers.iter().all(SmallVec::is_empty) {
        return phis;
    }
    let accesses = Accesses::collect(program, dominators, gaps);
    let merged = accesses.merged(program.locations.len(), dominators);
    let mut pending = Vec::new();
    for writes in accesses.writes.chunk_by(|first, second| first.0 == second.0).filter(|writes| merged[writes[0].0]) {
        let location = writes[0].0;
        pending.extend(writes.iter().map(|write| write.1));
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block] {
                if phis[join].last() != Some(&location) {
                    phis[join].push(location);
                    pending.push(join);
                }
            }
        }
    }
    phis
}

//! Measures of latency that need a whole region.

use super::graph::{Graph, Node};
use super::region::Region;
use super::values::{Holder, Values};
use super::zone::{Job, Side};
use crate::analysis::Liveness;
use crate::mir::Function;

/// The percentage of cycles that an order spends waiting for registers, and at least 1.
pub fn idle_share(function: &Function, graph: &Graph, order: impl Iterator<Item = Node>) -> u64 {
    let mut done = vec![0; graph.insts.len()];
    let (mut cycle, mut idle) = (0, 0);
    for node in order {
        let inputs = graph.before(node).iter().filter(|edge| edge.is_data());
        let start = inputs.map(|edge| done[edge.node as usize]).fold(cycle, u64::max);
        done[node as usize] = start + u64::from(function.inst(graph.insts[node as usize]).latency());
        (cycle, idle) = (start + 1, idle + start - cycle);
    }
    (idle * 100 / cycle).max(1)
}

/// In a block that loops to itself, the longest path from a read of a carried value to its next def. Otherwise 0.
pub fn cyclic_path(function: &Function, liveness: &Liveness, region: Region, values: &Values, jobs: &[Job]) -> u32 {
    if !function.block(region.block).successors().contains(&region.block) {
        return 0;
    }
    let nodes = 0..jobs.len() as Node - 1;
    let mut last_defs = vec![None; values.registers.len()];
    let mut first_reads = Vec::new();
    for (node, touch) in nodes.flat_map(|node| values.of(node).iter().map(move |touch| (node, touch))) {
        let last_def = &mut last_defs[touch.register as usize];
        if touch.is_use && touch.meant.is_empty() && last_def.is_none() {
            first_reads.push((touch.register as usize, node));
        }
        *last_def = touch.written.any().then_some(node).or(*last_def);
    }
    let slots = &liveness.slots;
    let (entry, block_end) = (region.entry_slot(slots), slots.end(region.block));
    let end = region.below.map_or(block_end, |below| slots.of(below));
    let path = |&(register, reader): &(usize, Node)| {
        let Holder::Virtual(reg, _) = values.registers[register].holder else { return None };
        let (def, range) = (&jobs[last_defs[register]? as usize], &liveness.intervals[reg].main);
        let is_carried = range.is_phi(range.value_at(entry)?) && range.def(range.value_before(block_end)?) < end;
        let [(def_depth, def_height), (depth, height)] = [def, &jobs[reader as usize]]
            .map(|job| (job.from[Side::Top as usize].distance, job.from[Side::Bottom as usize].distance));
        let by_depth = (def_depth + def.latency).saturating_sub(depth);
        is_carried.then(|| by_depth.min((height + def.latency).saturating_sub(def_height)))
    };
    first_reads.iter().filter_map(path).max().unwrap_or(0)
}

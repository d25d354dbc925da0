//! Pours one unit of mass through each cycle, the innermost first, and then treats the cycle as a single node.
//!
//! What flows back to a cycle's headers tells how often it repeats. Nodes are positions in reverse postorder.

use super::{Frequency, Scaled};
use crate::analysis::{LoopId, Loops};
use crate::mir::{BlockId, Function, IdVec, Probability};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const WHOLE: u64 = u64::MAX;

/// Nodes, each with a weight or a mass.
type Shares = SmallVec<[(usize, u64); 4]>;

/// A cycle whose inside is done. Its first header stands for it.
struct Folded {
    /// Each node inside, with its mass and the cycle that it stood for then.
    members: Vec<(usize, u64, Option<usize>)>,
    repeats: Scaled,
}

struct Network {
    /// A block's edges or, once the node stands for a cycle, that cycle's exits.
    edges: Vec<Shares>,
    mass: Vec<u64>,
    /// The node itself, or a header that took it in.
    absorbed_by: Vec<usize>,
    stands_for: Vec<Option<usize>>,
    folded: Vec<Folded>,
}

/// The nodes that mass is poured through: sorted headers, and the others, sorted too.
struct Region {
    headers: Vec<usize>,
    others: Vec<usize>,
}

impl Region {
    fn nodes(&self) -> impl Iterator<Item = usize> + '_ {
        self.headers.iter().chain(&self.others).copied()
    }
}

/// Where the mass of a region ends up.
struct Outflow {
    /// One for each header.
    returning: Vec<u64>,
    exits: Shares,
    /// Whether some went back to a node that was already drained, because there is a cycle with several entries.
    is_irreducible: bool,
}

/// For each of the reachable blocks, given in reverse postorder, how often it runs in one call.
pub(super) fn runs_per_entry(function: &Function, loops: &Loops, order: &[BlockId]) -> Vec<Scaled> {
    let mut node_of = IdVec::filled(function.block_count(), 0);
    order.iter().enumerate().for_each(|(node, &block)| node_of[block] = node);
    let mut network = Network {
        edges: order.iter().map(|&block| weighted_edges(function, block, &node_of)).collect(),
        mass: vec![0; order.len()],
        absorbed_by: (0..order.len()).collect(),
        stands_for: vec![None; order.len()],
        folded: Vec::new(),
    };
    let mut inside: IdVec<LoopId, Vec<usize>> = loops.all().map(|_| Vec::new()).collect();
    let mut outside = Vec::new();
    for (node, &block) in order.iter().enumerate() {
        let around = loops.around(block).find(|&id| loops[id].header != block);
        around.map_or(&mut outside, |id| &mut inside[id]).push(node);
    }
    for id in loops.all() {
        let mut region = Region { headers: vec![node_of[loops[id].header]], others: std::mem::take(&mut inside[id]) };
        let outflow = network.pour_from_top(&mut region);
        network.fold(&region, outflow);
    }
    let mut whole = Region { headers: Vec::new(), others: outside };
    network.pour_from_top(&mut whole);
    network.unfold()
}

fn weighted_edges(function: &Function, block: BlockId, node_of: &IdVec<BlockId, usize>) -> Shares {
    let mut chances: SmallVec<[Probability; 4]> = function.block(block).probabilities().into();
    if chances.contains(&Probability::UNKNOWN) {
        Probability::normalize(&mut chances);
    }
    let successors = function.block(block).successors().iter();
    successors.zip(chances).map(|(&successor, chance)| (node_of[successor], chance.0.into())).collect()
}

/// Turns weights into shares of `mass`, with one entry for each node. What is lost in rounding goes to later nodes.
fn divide(mut mass: u64, mut shares: Shares) -> Shares {
    let total: u128 = shares.iter().map(|&(_, weight)| u128::from(weight)).sum();
    shares.sort_unstable();
    shares.dedup_by(|later, kept| {
        kept.1 = kept.1.saturating_add(if later.0 == kept.0 { later.1 } else { 0 });
        later.0 == kept.0
    });
    if total > u32::MAX.into() {
        let shift = (97 - total.leading_zeros()).min(33);
        shares.iter_mut().for_each(|(_, weight)| *weight = ((*weight >> shift) + (*weight >> (shift - 1) & 1)).max(1));
    }
    let mut total: u64 = shares.iter().map(|&(_, weight)| weight).sum();
    for (_, share) in &mut shares {
        let taken = Frequency(mass).scaled(*share, total).0;
        (total, mass) = (total - *share, mass - taken);
        *share = taken;
    }
    shares
}

impl Network {
    fn resolve(&self, mut node: usize) -> usize {
        while self.absorbed_by[node] != node {
            node = self.absorbed_by[node];
        }
        node
    }

    /// Pours into the first node. Cycles with several entries are folded on the way, and leave the region.
    fn pour_from_top(&mut self, region: &mut Region) -> Outflow {
        let from_top = |region: &Region| region.nodes().take(1).map(|top| (top, WHOLE)).collect();
        let outflow = self.pour(region, from_top(region));
        if !outflow.is_irreducible {
            return outflow;
        }
        for tangle in self.tangles(region) {
            let evenly = divide(WHOLE, tangle.headers.iter().map(|&header| (header, 1)).collect());
            let outflow = self.pour(&tangle, evenly);
            let returning = tangle.headers.iter().copied().zip(outflow.returning.iter().copied());
            let shares = divide(WHOLE, returning.filter(|&(_, mass)| mass > 0).collect());
            shares.into_iter().for_each(|(header, mass)| self.mass[header] = mass);
            self.fold(&tangle, outflow);
        }
        region.others.retain(|&node| self.absorbed_by[node] == node);
        self.pour(region, from_top(region))
    }

    fn pour(&mut self, region: &Region, sources: Shares) -> Outflow {
        region.nodes().for_each(|node| self.mass[node] = 0);
        sources.into_iter().for_each(|(node, mass)| self.mass[node] = mass);
        let mut outflow =
            Outflow { returning: vec![0; region.headers.len()], exits: Shares::new(), is_irreducible: false };
        for node in region.nodes() {
            let weights = self.edges[node].iter().map(|&(target, weight)| (self.resolve(target), weight.max(1)));
            for (target, mass) in divide(self.mass[node], weights.collect()) {
                if let Ok(header) = region.headers.binary_search(&target) {
                    outflow.returning[header] = outflow.returning[header].saturating_add(mass);
                } else if region.others.binary_search(&target).is_ok() {
                    outflow.is_irreducible |= target < node;
                    self.mass[target] = self.mass[target].saturating_add(mass);
                } else {
                    outflow.exits.push((target, mass));
                }
            }
        }
        outflow
    }

    fn fold(&mut self, region: &Region, outflow: Outflow) {
        let leaving = outflow.returning.iter().fold(WHOLE, |left, &mass| left.saturating_sub(mass));
        // A loop that never ends counts as 4,096 rounds.
        let repeats =
            if leaving == 0 { Scaled::power_of_two(12) } else { Scaled::power_of_two(0) / Scaled::of_mass(leaving) };
        let members = region.nodes().map(|node| (node, self.mass[node], self.stands_for[node])).collect();
        let header = region.headers[0];
        region.nodes().for_each(|node| self.absorbed_by[node] = header);
        self.stands_for[header] = Some(self.folded.len());
        self.edges[header] = outflow.exits;
        self.folded.push(Folded { members, repeats });
    }

    /// The strongly connected sets of the region that do not pass through its headers.
    fn tangles(&self, region: &Region) -> Vec<Region> {
        let mut sources: FxHashMap<usize, Vec<usize>> = region.others.iter().map(|&node| (node, Vec::new())).collect();
        for node in region.nodes() {
            for &(target, _) in &self.edges[node] {
                sources.entry(self.resolve(target)).and_modify(|sources| sources.push(node));
            }
        }
        // Taken in reverse postorder, what leads to a node and has no set yet is in its set.
        let mut leader_of = FxHashMap::default();
        let mut tangles = Vec::new();
        for &leader in &region.others {
            let (mut members, mut pending) = (Vec::new(), vec![leader]);
            while let Some(node) = pending.pop() {
                if let Some(sources) = sources.get(&node).filter(|_| !leader_of.contains_key(&node)) {
                    leader_of.insert(node, leader);
                    members.push(node);
                    pending.extend(sources);
                }
            }
            if members.len() > 1 {
                members.sort_unstable();
                let is_entry = |node: usize| sources[&node].iter().any(|source| leader_of.get(source) != Some(&leader));
                let is_revisited = |node: usize| sources[&node].iter().any(|&from| from >= node && !is_entry(from));
                let is_header = |&node: &usize| node == leader || is_entry(node) || is_revisited(node);
                let (headers, others) = members.into_iter().partition(is_header);
                tangles.push(Region { headers, others });
            }
        }
        tangles
    }

    /// Multiplies each node's mass by how often the cycles around it run.
    fn unfold(mut self) -> Vec<Scaled> {
        let mut runs: Vec<Scaled> = self.mass.iter().map(|&mass| Scaled::of_mass(mass)).collect();
        while let Some(Folded { members, repeats }) = self.folded.pop() {
            let rounds = repeats * runs[members[0].0];
            for (node, mass, inner) in members {
                runs[node] = Scaled::of_mass(mass);
                let scaled = inner.map_or(&mut runs[node], |inner| &mut self.folded[inner].repeats);
                *scaled = rounds * *scaled;
            }
        }
        runs
    }
}

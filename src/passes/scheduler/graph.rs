//! The dependence graph of a region.

use crate::mir::{InstId, Reg};
use smallvec::SmallVec;

/// A position in the region's order before scheduling. The last node stands for all that follows the region.
pub type Node = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A write, then a read.
    Data(Reg),
    /// A read, then a write.
    Anti(Reg),
    /// Two writes.
    Output(Reg),
    Memory,
    /// To or from an instruction that orders all memory.
    Barrier,
    /// Needed by a heuristic, not by the program.
    Artificial,
    /// A wish that the two be neighbours. It does not hold the later one back.
    Cluster,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The other end.
    pub node: Node,
    pub kind: Kind,
    pub latency: u32,
}

impl Edge {
    pub fn is_data(&self) -> bool {
        matches!(self.kind, Kind::Data(_))
    }

    pub fn is_weak(&self) -> bool {
        self.kind == Kind::Cluster
    }
}

#[derive(Default)]
pub struct Graph {
    /// Of each node but the last.
    pub insts: Vec<InstId>,
    /// The boundary below the region, whose reads are those of the last node.
    pub exit_inst: Option<InstId>,
    pub predecessors: Vec<SmallVec<[Edge; 4]>>,
    pub successors: Vec<SmallVec<[Edge; 4]>>,
    /// Nodes with the same leader are to be kept together.
    pub cluster_leaders: Vec<Option<Node>>,
    /// An order in which every edge leads forward, and each node's position in it.
    order: Vec<Node>,
    ranks: Vec<u32>,
    /// The number of the last search that reached each node.
    marks: Vec<u32>,
    searches: u32,
    stack: Vec<Node>,
}

impl Graph {
    /// Starts over with no edges.
    pub fn reset(&mut self, insts: impl Iterator<Item = InstId>, exit_inst: Option<InstId>) {
        self.insts.clear();
        self.insts.extend(insts);
        self.exit_inst = exit_inst;
        let count = self.insts.len() + 1;
        for lists in [&mut self.predecessors, &mut self.successors] {
            lists.clear();
            lists.resize_with(count, SmallVec::new);
        }
        for numbers in [&mut self.order, &mut self.ranks] {
            numbers.clear();
            numbers.extend(0..count as u32);
        }
        self.cluster_leaders.clear();
        self.cluster_leaders.resize(count, None);
        self.marks.resize(count, 0);
    }

    pub fn exit(&self) -> Node {
        self.insts.len() as Node
    }

    /// All but the last.
    pub fn nodes(&self) -> std::ops::Range<Node> {
        0..self.exit()
    }

    /// `None` only for the last node of a region that ends its block.
    pub fn inst(&self, node: Node) -> Option<InstId> {
        self.insts.get(node as usize).copied().or(self.exit_inst)
    }

    pub fn before(&self, node: Node) -> &[Edge] {
        &self.predecessors[node as usize]
    }

    pub fn after(&self, node: Node) -> &[Edge] {
        &self.successors[node as usize]
    }

    pub fn topological_order(&self) -> &[Node] {
        &self.order
    }

    /// Looks through the shorter of the two lists.
    fn find(&self, from: Node, to: Node, wanted: impl Fn(Kind) -> bool) -> Option<&Edge> {
        let (forward, backward) = (self.after(from), self.before(to));
        let (edges, other) = if forward.len() < backward.len() { (forward, to) } else { (backward, from) };
        edges.iter().find(|edge| edge.node == other && wanted(edge.kind))
    }

    pub fn has_edge(&self, from: Node, to: Node) -> bool {
        self.find(from, to, |_| true).is_some()
    }

    /// Adds an edge that agrees with the order so far. Of two of a kind, the longer latency stays.
    pub fn connect(&mut self, from: Node, to: Node, kind: Kind, latency: u32) {
        match self.find(from, to, |known| known == kind) {
            Some(known) if known.latency >= latency => {}
            Some(_) => self.change_latency(from, to, |edge| if edge.kind == kind { latency } else { edge.latency }),
            None => self.push(from, to, kind, latency),
        }
    }

    /// A faster [`Graph::connect`] for when no other node has gained an edge to `to` since `from` gained its first.
    #[inline]
    pub fn connect_newest(&mut self, from: Node, to: Node, kind: Kind, latency: u32) {
        if self.before(to).last().is_some_and(|edge| edge.node == from) {
            return self.connect(from, to, kind, latency);
        }
        self.push(from, to, kind, latency);
    }

    #[inline]
    fn push(&mut self, from: Node, to: Node, kind: Kind, latency: u32) {
        self.predecessors[to as usize].push(Edge { node: from, kind, latency });
        self.successors[from as usize].push(Edge { node: to, kind, latency });
    }

    pub fn change_latency(&mut self, from: Node, to: Node, latency: impl Fn(&Edge) -> u32) {
        for (edges, other) in [(&mut self.predecessors[to as usize], from), (&mut self.successors[from as usize], to)] {
            edges.iter_mut().filter(|edge| edge.node == other).for_each(|edge| edge.latency = latency(edge));
        }
    }

    pub fn disconnect(&mut self, from: Node, to: Node, kind: Kind) {
        self.predecessors[to as usize].retain(|edge| (edge.node, edge.kind) != (from, kind));
        self.successors[from as usize].retain(|edge| (edge.node, edge.kind) != (to, kind));
    }

    /// Adds an edge with no latency unless it would close a cycle, and returns whether the two are now in order.
    /// An artificial edge is left out beside any other.
    pub fn require(&mut self, from: Node, to: Node, kind: Kind) -> bool {
        if from == to || self.reaches(to, from) {
            return false;
        }
        if self.ranks[to as usize] < self.ranks[from as usize] {
            self.move_reached_past(self.ranks[to as usize] as usize, self.ranks[from as usize] as usize);
        }
        if kind != Kind::Artificial || !self.has_edge(from, to) {
            self.connect(from, to, kind, 0);
        }
        true
    }

    /// Whether a path of one or more edges leads from one to the other.
    pub fn reaches(&mut self, from: Node, to: Node) -> bool {
        let limit = self.ranks[to as usize];
        if self.ranks[from as usize] >= limit {
            return false;
        }
        self.searches += 1;
        self.marks[from as usize] = self.searches;
        self.stack.clear();
        self.stack.push(from);
        while let Some(node) = self.stack.pop() {
            for edge in &self.successors[node as usize] {
                let next = edge.node as usize;
                if edge.node == to {
                    return true;
                }
                if self.ranks[next] < limit && std::mem::replace(&mut self.marks[next], self.searches) != self.searches
                {
                    self.stack.push(edge.node);
                }
            }
        }
        false
    }

    /// Within a stretch of the order, moves what the last search reached behind the rest.
    fn move_reached_past(&mut self, first: usize, last: usize) {
        let stretch = &mut self.order[first..=last];
        stretch.sort_by_key(|&node| self.marks[node as usize] == self.searches);
        stretch.iter().zip(first as u32..).for_each(|(&node, rank)| self.ranks[node as usize] = rank);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edge_may_lead_backward_but_not_close_a_cycle() {
        let mut graph = Graph::default();
        graph.reset((0..4).map(InstId::new), None);
        graph.connect(0, 1, Kind::Memory, 0);
        graph.connect(2, 3, Kind::Memory, 0);
        assert!(graph.require(3, 0, Kind::Artificial));
        assert_eq!(graph.topological_order(), [2, 3, 0, 1, 4]);
        assert!(graph.reaches(2, 1));
        assert!(!graph.require(1, 2, Kind::Artificial));
    }
}

//! Shares out instructions among the steps of a pipeline that hints ask for.

use super::graph::{Edge, Graph, Kind, Node};
use super::hints::Sorts;
use fixedbitset::FixedBitSet;

/// Some instructions that come after those of the step before.
pub struct Step {
    /// Its members come from above the hint, if one stands for it.
    pub hint: Option<Node>,
    pub sorts: Sorts,
    pub room: i64,
    pub members: Vec<Node>,
}

impl Step {
    /// Puts its members before each of `later`, as far as that closes no cycle.
    pub fn order_before(&self, graph: &mut Graph, later: impl Iterator<Item = Node>) {
        let surroundings = |&member: &Node| {
            [Graph::before, Graph::after].map(|edges| {
                let mut reach = Reach::new(graph, edges);
                reach.add(graph, member, drop);
                reach
            })
        };
        let mut known: Vec<_> = self.members.iter().map(surroundings).collect();
        for node in later {
            for (&member, [above, below]) in self.members.iter().zip(&mut known) {
                if !above.has(node) && !below.has(node) && graph.require(member, node, Kind::Artificial) {
                    below.add(graph, node, drop);
                }
            }
        }
    }
}

pub struct Filling<'a> {
    steps: &'a mut [Step],
    /// For each node, the position of its step.
    step_of: Vec<Option<usize>>,
}

/// The nodes that paths lead to in one direction, from some starts.
struct Reach {
    nodes: FixedBitSet,
    edges: fn(&Graph, Node) -> &[Edge],
}

impl Reach {
    fn new(graph: &Graph, edges: fn(&Graph, Node) -> &[Edge]) -> Reach {
        Reach { nodes: FixedBitSet::with_capacity(graph.exit() as usize + 1), edges }
    }

    fn has(&self, node: Node) -> bool {
        self.nodes.contains(node as usize)
    }

    fn add(&mut self, graph: &Graph, start: Node, mut on_new: impl FnMut(Node)) {
        let mut pending = Vec::from_iter((!self.nodes.put(start as usize)).then_some(start));
        while let Some(node) = pending.pop() {
            on_new(node);
            let neighbours = (self.edges)(graph, node).iter().map(|edge| edge.node);
            pending.extend(neighbours.filter(|&next| !self.nodes.put(next as usize)));
        }
    }
}

impl<'a> Filling<'a> {
    pub fn new(graph: &Graph, steps: &'a mut [Step]) -> Filling<'a> {
        Filling { steps, step_of: vec![None; graph.exit() as usize + 1] }
    }

    /// Gives a node to a step that `takes` it, if one has room, and puts it in order with the members of the others.
    pub fn assign(
        &mut self,
        graph: &mut Graph,
        node: Node,
        takes: impl Fn(&Step) -> bool,
        added: &mut Vec<(Node, Node)>,
    ) {
        let is_open = |step: &Step| (step.members.len() as i64) < step.room && takes(step);
        if !self.steps.iter().any(is_open) {
            return;
        }
        let (mut above, mut below) = (Reach::new(graph, Graph::before), Reach::new(graph, Graph::after));
        below.add(graph, node, drop);
        let own = self.choose(graph, node, &below, is_open);
        above.add(graph, node, drop);
        // The nearest go first, since they stand for most of the others.
        for &member in self.steps[..own].iter().rev().flat_map(|step| &step.members) {
            if !above.has(member) && !below.has(member) {
                added.extend(graph.require(member, node, Kind::Artificial).then_some((member, node)));
                above.add(graph, member, drop);
            }
        }
        for &member in self.steps[own + 1..].iter().flat_map(|step| &step.members) {
            if !above.has(member) && !below.has(member) {
                added.extend(graph.require(node, member, Kind::Artificial).then_some((node, member)));
                below.add(graph, member, drop);
            }
        }
        self.steps[own].members.push(node);
        self.step_of[node as usize] = Some(own);
    }

    /// The first open step where the fewest members would be out of order: earlier ones that must follow the node, and
    /// later ones that must precede it or the earlier ones.
    fn choose(&self, graph: &Graph, node: Node, below: &Reach, is_open: impl Fn(&Step) -> bool) -> usize {
        let (mut above, mut above_in_step) = (Reach::new(graph, Graph::before), vec![0; self.steps.len()]);
        let (mut misses, mut best) = (0, (usize::MAX, 0));
        let mut arrivals = vec![node];
        for (position, step) in self.steps.iter().enumerate() {
            for start in arrivals.drain(..) {
                above.add(graph, start, |reached| {
                    if let Some(later) = self.step_of[reached as usize].filter(|&other| other >= position) {
                        above_in_step[later] += 1;
                        misses += 1;
                    }
                });
            }
            misses -= above_in_step[position];
            if is_open(step) {
                best = best.min((misses, position));
            }
            if best.0 == 0 {
                break;
            }
            arrivals.extend(step.members.iter().filter(|&&member| !below.has(member)));
            misses += step.members.len() - arrivals.len();
        }
        best.1
    }
}

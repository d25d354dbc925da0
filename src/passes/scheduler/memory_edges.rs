//! The edges that memory and side effects need, found from the bottom of a region up.

use super::graph::{Graph, Kind, Node};
use crate::analysis::alias::{Access, Aliases, Origin};
use crate::mir::{Function, Inst};
use crate::target::Opcode;
use rustc_hash::FxHashMap;

/// Once this many later accesses are remembered, the last half of them are put behind a barrier. That bounds the work
/// for each access.
const CROWD: usize = 1000;

/// Later nodes by the object that they touch, each list from the bottom up.
#[derive(Default)]
struct ByObject {
    lists: Vec<(Origin, Vec<Node>)>,
    positions: FxHashMap<Origin, usize>,
    count: usize,
}

impl ByObject {
    fn insert(&mut self, object: Origin, node: Node) {
        let position = *self.positions.entry(object).or_insert(self.lists.len());
        if position == self.lists.len() {
            self.lists.push((object, Vec::new()));
        }
        self.lists[position].1.push(node);
        self.count += 1;
    }

    fn of(&self, object: Origin) -> impl Iterator<Item = Node> {
        self.positions.get(&object).into_iter().flat_map(|&position| &self.lists[position].1).copied()
    }

    fn all(&self) -> impl Iterator<Item = Node> {
        self.lists.iter().flat_map(|(_, nodes)| nodes).copied()
    }

    /// Forgets the nodes from `first` on.
    fn forget_from(&mut self, first: Node) {
        if self.count == 0 {
            return;
        }
        self.lists.retain_mut(|(_, nodes)| {
            nodes.retain(|&node| node < first);
            !nodes.is_empty()
        });
        self.positions.clear();
        self.positions.extend(self.lists.iter().enumerate().map(|(position, list)| (list.0, position)));
        self.count = self.all().count();
    }
}

#[derive(Default)]
struct Traffic {
    stores: ByObject,
    loads: ByObject,
}

#[derive(Default)]
pub struct MemoryEdges {
    /// Of the nodes that load or store.
    pub accesses: Vec<Option<Box<Access>>>,
    /// The next node that everything here must stay before.
    barrier: Option<Node>,
    /// To memory that IR pointers may reach, then to the rest.
    traffic: [Traffic; 2],
    /// Those that may raise a floating-point exception.
    trapping: ByObject,
}

fn orders_all_memory(inst: Inst) -> bool {
    let is_hint = matches!(inst.opcode(), Opcode::SCHED_BARRIER | Opcode::SCHED_GROUP_BARRIER | Opcode::IGLP_OPT);
    !is_hint && (inst.has_side_effects() || inst.has_ordered_access() && !inst.is_invariant_load())
}

fn connect_barrier(function: &Function, graph: &mut Graph, from: Node, to: Node) {
    let inst = |node: Node| function.inst(graph.insts[node as usize]);
    let latency = u32::from(inst(from).may_store() && inst(to).may_load());
    graph.connect(from, to, Kind::Barrier, latency);
}

/// Makes those of the lists that come after `barrier` depend on it instead of being remembered.
fn put_behind(function: &Function, graph: &mut Graph, barrier: Node, lists: &mut ByObject) {
    lists.all().filter(|&node| node > barrier).for_each(|node| connect_barrier(function, graph, barrier, node));
    lists.forget_from(barrier);
}

fn thin_out(function: &Function, graph: &mut Graph, barrier: &mut Option<Node>, crowd: &mut [&mut ByObject]) {
    if crowd.iter().map(|lists| lists.count).sum::<usize>() < CROWD {
        return;
    }
    let mut nodes: Vec<Node> = crowd.iter().flat_map(|lists| lists.all()).collect();
    nodes.sort_unstable();
    let middle = nodes[nodes.len() - CROWD / 2];
    if let Some(old) = barrier.filter(|&old| middle < old) {
        connect_barrier(function, graph, middle, old);
    }
    let new = *barrier.insert(barrier.map_or(middle, |old| old.min(middle)));
    crowd.iter_mut().for_each(|lists| put_behind(function, graph, new, lists));
}

impl MemoryEdges {
    pub fn start(&mut self, graph: &Graph) {
        self.barrier = None;
        self.accesses.clear();
        self.accesses.resize_with(graph.insts.len(), || None);
        self.all_lists().for_each(|lists| lists.forget_from(0));
    }

    fn all_lists(&mut self) -> impl Iterator<Item = &mut ByObject> {
        let traffic = self.traffic.iter_mut().flat_map(|traffic| [&mut traffic.stores, &mut traffic.loads]);
        traffic.chain([&mut self.trapping])
    }

    /// Connects a node to those after it, which were all added before.
    pub fn add(&mut self, graph: &mut Graph, aliases: &mut Aliases, node: Node, inst: Inst) {
        let function = inst.function;
        let touches_memory = inst.may_load() || inst.may_store();
        if touches_memory {
            self.accesses[node as usize] = Some(Box::new(aliases.access(inst)));
        }
        let is_barrier = orders_all_memory(inst);
        let is_access = touches_memory && (inst.may_store() || !inst.is_invariant_load());
        if let Some(next) = self.barrier.filter(|_| is_barrier || is_access || inst.may_raise_fp_exception()) {
            connect_barrier(function, graph, node, next);
        }
        if is_barrier {
            self.barrier = Some(node);
            return self.all_lists().for_each(|lists| put_behind(function, graph, node, lists));
        }
        if inst.may_raise_fp_exception() {
            self.trapping.insert(Origin::Unknown, node);
            thin_out(function, graph, &mut self.barrier, &mut [&mut self.trapping]);
        }
        if is_access {
            self.add_access(graph, aliases, node, inst);
            for Traffic { stores, loads } in &mut self.traffic {
                thin_out(function, graph, &mut self.barrier, &mut [stores, loads]);
            }
        }
    }

    fn add_access(&mut self, graph: &mut Graph, aliases: &mut Aliases, node: Node, inst: Inst) {
        let Some(access) = &self.accesses[node as usize] else { return };
        let objects = aliases.objects(inst, access);
        let is_store = inst.may_store();
        let mut order = |later: &mut dyn Iterator<Item = Node>, are_loads: bool| {
            for next in later.take_while(|_| is_store || !are_loads) {
                if self.accesses[next as usize].as_ref().is_some_and(|other| aliases.conflict(access, other)) {
                    graph.connect_newest(node, next, Kind::Memory, are_loads.into());
                }
            }
        };
        let place = |object| usize::from(matches!(object, Origin::Private(_)));
        if let Some(objects) = &objects {
            for &object in objects {
                order(&mut self.traffic[place(object)].stores.of(object), false);
                order(&mut self.traffic[place(object)].loads.of(object), true);
            }
            order(&mut self.traffic[0].loads.of(Origin::Unknown), true);
            order(&mut self.traffic[0].stores.of(Origin::Unknown), false);
        } else {
            self.traffic.iter().for_each(|traffic| order(&mut traffic.stores.all(), false));
            self.traffic.iter().for_each(|traffic| order(&mut traffic.loads.all(), true));
        }
        for &object in objects.as_deref().unwrap_or(&[Origin::Unknown]) {
            let traffic = &mut self.traffic[place(object)];
            (if is_store { &mut traffic.stores } else { &mut traffic.loads }).insert(object, node);
        }
    }
}

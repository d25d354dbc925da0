//! Schedules one region, and can take the result back.

use super::choice::{Goal, Limits};
use super::clusters::{Clustering, Direction};
use super::estimate::Estimate;
use super::graph::{Graph, Kind, Node};
use super::list::{self, ListScheduler};
use super::memory_edges::MemoryEdges;
use super::placement::Placement;
use super::region::Region;
use super::register_edges::RegisterEdges;
use super::units::UnitRanges;
use super::values::{Descent, Surroundings, Values};
use super::{hints, metrics, tuning};
use crate::analysis::alias::Aliases;
use crate::analysis::{Liveness, Pressure};
use crate::mir::{Function, IdVec, InstId};
use crate::target::{Generation, Opcode};

/// Works on one region at a time, and keeps its buffers for the next.
///
/// The live intervals go on describing the old order, which is as good at the ends of regions.
pub struct Workbench<'a> {
    pub function: &'a mut Function,
    pub liveness: &'a mut Liveness,
    pub goal: Goal,
    pub clusters_memory: bool,
    /// Whether moved instructions take new slots, for a later pass to see.
    renumbers: bool,
    aliases: Aliases<'a>,
    units: UnitRanges,
    region: Option<Region>,
    /// With debug instructions.
    original: Vec<InstId>,
    graph: Graph,
    register_edges: RegisterEdges,
    memory_edges: MemoryEdges,
    values: Values,
    descent: Descent,
    estimate: Estimate,
    nodes: IdVec<InstId, Node>,
    order: Vec<Node>,
}

impl<'a> Workbench<'a> {
    pub fn new(
        function: &'a mut Function,
        liveness: &'a mut Liveness,
        aliases: Aliases<'a>,
        goal: Goal,
        renumbers: bool,
    ) -> Self {
        let (original, graph, register_edges, memory_edges, values, descent, estimate, nodes, order) =
            Default::default();
        let units = UnitRanges::new(liveness);
        Workbench {
            function,
            liveness,
            goal,
            clusters_memory: true,
            renumbers,
            aliases,
            units,
            region: None,
            original,
            graph,
            register_edges,
            memory_edges,
            values,
            descent,
            estimate,
            nodes,
            order,
        }
    }

    /// Turns to a region. Returns whether it has more than one instruction.
    pub fn open(&mut self, region: Region) -> bool {
        let function = &*self.function;
        self.region = Some(region);
        self.original.clear();
        self.original.extend(region.insts(function).map(|inst| inst.id));
        let real = self.original.iter().copied().filter(|&inst| !function.inst(inst).is_debug_or_probe());
        self.graph.reset(real, region.below);
        self.order.clear();
        self.order.extend(self.graph.nodes());
        let mut around = Surroundings { function, liveness: self.liveness, units: &mut self.units, region };
        self.values.rebuild(&self.graph, &mut around);
        self.original.len() > 1 && !self.order.is_empty()
    }

    fn region(&self) -> Region {
        self.region.expect("a region is open")
    }

    /// Of the open region as it is now.
    pub fn peak_pressure(&mut self, at_entry: Pressure) -> Pressure {
        self.descent.peak(&self.values, at_entry, self.order.iter().copied())
    }

    /// How many instructions are not where they were.
    pub fn displaced(&self) -> usize {
        self.order.iter().zip(0..).filter(|&(&node, position)| node != position).count()
    }

    /// See [`metrics::idle_share`]: before scheduling, and now.
    pub fn idle_shares(&self) -> (u64, u64) {
        let before = metrics::idle_share(self.function, &self.graph, self.graph.nodes());
        (before, metrics::idle_share(self.function, &self.graph, self.order.iter().copied()))
    }

    /// Reorders the open region. Returns whether some choice would have reached a limit.
    pub fn schedule(&mut self, limits: Limits, may_cluster: bool) -> bool {
        self.connect();
        self.tune(may_cluster);
        let (function, region) = (&*self.function, self.region());
        let jobs = list::jobs(function, &mut self.graph);
        let cyclic_path = metrics::cyclic_path(function, self.liveness, region, &self.values, &jobs);
        self.estimate.reset(function, &self.graph, &self.values, &self.units.seen);
        let parts = (&self.graph, &self.values, &mut self.estimate);
        let mut list = ListScheduler::new(parts, jobs, (self.goal, limits), function.subtarget.has_scheduling_model());
        list.run(cyclic_path);
        let ListScheduler { moves, met_high_pressure, .. } = list;
        self.rearrange(|placement| placement.carry_out(&moves));
        met_high_pressure
    }

    pub fn take_back(&mut self) {
        self.rearrange(|placement| placement.take_back());
    }

    fn connect(&mut self) {
        self.register_edges.start(self.function, &self.graph, self.region().block);
        self.memory_edges.start(&self.graph);
        for node in self.graph.nodes().rev() {
            let inst = self.function.inst(self.graph.insts[node as usize]);
            *self.nodes.grown_to(inst.id) = node;
            self.register_edges.add(&mut self.graph, node, inst);
            self.memory_edges.add(&mut self.graph, &mut self.aliases, node, inst);
            if matches!(inst.opcode(), Opcode::CONVERGENCECTRL_ENTRY | Opcode::CONVERGENCECTRL_LOOP) {
                self.keep_first_of_convergent(node);
            }
        }
    }

    /// The verifier wants no convergent instruction above the token of a function or of a loop.
    fn keep_first_of_convergent(&mut self, token: Node) {
        for node in token + 1..self.graph.exit() {
            if self.function.inst(self.graph.insts[node as usize]).is_convergent() && !self.graph.reaches(token, node) {
                self.graph.connect(token, node, Kind::Artificial, 0);
            }
        }
    }

    fn tune(&mut self, may_cluster: bool) {
        let (function, graph) = (&*self.function, &mut self.graph);
        let has_pipeline = graph.insts.iter().any(|&inst| hints::is_pipeline(function.inst(inst)));
        if !may_cluster || has_pipeline || self.goal == Goal::Parallelism {
            return hints::apply(function, graph);
        }
        let accesses = &self.memory_edges.accesses;
        let mut clustering = Clustering { function, graph, aliases: &mut self.aliases, accesses };
        if self.clusters_memory {
            clustering.run(Direction::Loads);
        }
        if self.clusters_memory && function.subtarget.generation >= Generation::Gfx11 {
            clustering.run(Direction::Stores);
        }
        if self.goal == Goal::Occupancy {
            hints::apply(function, graph);
            tuning::fuse_conditions(function, graph);
        }
        tuning::cluster_exports(function, graph);
        tuning::lengthen_waits(function, graph);
    }

    fn rearrange(&mut self, change: impl FnOnce(&mut Placement)) {
        let mut placement = Placement {
            region: self.region(),
            function: self.function,
            units: &mut self.units,
            slots: self.renumbers.then_some(&mut self.liveness.slots),
            graph: &self.graph,
            original: &self.original,
            risen: Default::default(),
        };
        change(&mut placement);
        let real = placement.region.insts(placement.function).filter(|inst| !inst.is_debug_or_probe());
        self.order.clear();
        self.order.extend(real.map(|inst| self.nodes[inst.id]));
        placement.update_flags(&self.values, &mut self.descent, &self.order);
    }

    /// Makes the live intervals describe the order that the regions have now.
    pub fn update_liveness(&mut self, regions: impl Iterator<Item = Region>) {
        let real = |region: Region| region.insts(self.function).filter(|inst| !inst.is_debug_or_probe());
        let stretches: Vec<Vec<InstId>> = regions.map(|region| real(region).map(|inst| inst.id).collect()).collect();
        self.liveness.follow_reordering(self.function, &stretches);
        self.units.forget_ranges();
    }
}

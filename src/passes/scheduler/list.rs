//! List scheduling from both ends of a region, until they meet.

use super::choice::{Candidate, Goal, Judge, Limits, Overrun, Policy};
use super::estimate::Estimate;
use super::graph::{Edge, Graph, Kind, Node};
use super::values::Values;
use super::zone::{Job, Pinning, Side, Work, Zone};
use crate::mir::{Function, Inst};
use crate::target::{Property, RESOURCE_BOUND, Timing};

/// One step from the old order to the new.
#[derive(Clone, Copy, Debug)]
pub enum Move {
    /// The first goes right before the second.
    Before(Node, Node),
    /// The last reader of a value is passed by another.
    Overtake(Node),
}

pub struct ListScheduler<'a> {
    graph: &'a Graph,
    values: &'a Values,
    estimate: &'a mut Estimate,
    goal: Goal,
    limits: Limits,
    pub jobs: Vec<Job>,
    zones: [Zone; 2],
    has_model: bool,
    remaining: Work,
    critical_path: u32,
    is_latency_bound: bool,
    /// Each side's last choice, for as long as no node joins that side.
    favourites: [Option<(Candidate, Policy)>; 2],
    /// The first node that is not placed, and one more than the last.
    unplaced: std::ops::Range<Node>,
    /// The node that was last placed at the bottom.
    floor: Node,
    pub moves: Vec<Move>,
    /// Whether some choice would have reached a limit.
    pub met_high_pressure: bool,
}

fn pinning(inst: Inst) -> Pinning {
    let is_physical = |index| inst.reg(index).is_some_and(|operand| operand.reg.is_physical());
    if inst.is_copy() {
        Pinning::Copy([is_physical(1), is_physical(0)])
    } else if inst.opcode().has(Property::MOVE_IMMEDIATE) {
        Pinning::Constant((0..inst.opcode().def_count()).all(is_physical))
    } else {
        Pinning::None
    }
}

fn job(inst: Inst) -> Job {
    let timing = inst.timing();
    let mut cycles = [0; RESOURCE_BOUND];
    cycles[0] = timing.map_or(u8::from(!inst.is_transient()), |timing| timing.issue_cycles() as u8);
    timing.into_iter().flat_map(Timing::resources).for_each(|(resource, used)| cycles[resource] = used as u8);
    Job {
        cycles,
        latency: inst.latency(),
        matrix_cycles: timing.map_or(0, |timing| timing.matrix_cycles() as u8),
        waits_in_order: timing.is_some_and(|timing| timing.waits_in_order()),
        is_load: inst.may_load(),
        pinning: pinning(inst),
        ..Job::default()
    }
}

/// The edges that lead away from a side.
fn onward(graph: &Graph, node: Node, side: Side) -> &[Edge] {
    if side == Side::Top { graph.after(node) } else { graph.before(node) }
}

/// One for each node, with its distances and blockers. Each node's deepest input comes to be released first.
pub fn jobs(function: &Function, graph: &mut Graph) -> Vec<Job> {
    let mut jobs: Vec<Job> = graph.insts.iter().map(|&inst| job(function.inst(inst))).chain([Job::default()]).collect();
    let order = graph.topological_order().iter();
    for (side, &node) in order.clone().map(|node| (Side::Top, node)).chain(order.rev().map(|node| (Side::Bottom, node)))
    {
        let mut standing = jobs[node as usize].from[side as usize];
        for edge in onward(graph, node, side.other()) {
            standing.distance =
                standing.distance.max(jobs[edge.node as usize].from[side as usize].distance + edge.latency);
            *(if edge.is_weak() { &mut standing.weak_blockers } else { &mut standing.blockers }) += 1;
        }
        jobs[node as usize].from[side as usize] = standing;
    }
    for edges in graph.predecessors.iter_mut().filter(|edges| edges.iter().filter(|edge| edge.is_data()).count() > 1) {
        let depth = |&position: &usize| jobs[edges[position].node as usize].from[Side::Top as usize].distance;
        let deepest =
            (0..edges.len()).rev().filter(|&position| position == 0 || edges[position].is_data()).max_by_key(depth);
        edges.swap(0, deepest.unwrap_or(0));
    }
    jobs.iter_mut().zip(&graph.cluster_leaders).for_each(|(job, &leader)| job.cluster = leader);
    jobs
}

impl<'a> ListScheduler<'a> {
    pub fn new(
        (graph, values, estimate): (&'a Graph, &'a Values, &'a mut Estimate),
        jobs: Vec<Job>,
        (goal, limits): (Goal, Limits),
        has_model: bool,
    ) -> ListScheduler<'a> {
        let mut remaining = Work::default();
        for job in &jobs {
            remaining.iter_mut().zip(job.cycles).for_each(|(total, cycles)| *total += u32::from(cycles));
        }
        let has_matrix_jobs = jobs.iter().any(|job| job.matrix_cycles != 0);
        ListScheduler {
            graph,
            values,
            estimate,
            goal,
            limits,
            jobs,
            zones: [Side::Top, Side::Bottom].map(|side| Zone::new(side, has_model, has_matrix_jobs)),
            has_model,
            remaining,
            critical_path: 0,
            is_latency_bound: false,
            favourites: [None; 2],
            unplaced: graph.nodes(),
            floor: graph.exit(),
            moves: Vec::new(),
            met_high_pressure: false,
        }
    }

    /// `cyclic_path` is the longest path from one iteration of a loop to the next, or 0.
    pub fn run(&mut self, cyclic_path: u32) {
        let tops = self.graph.nodes().map(|node| (Side::Top, node));
        for (side, node) in tops.chain(self.graph.nodes().rev().map(|node| (Side::Bottom, node))) {
            if self.jobs[node as usize].from[side as usize].blockers == 0 {
                self.zones[side as usize].admit(&mut self.jobs, node);
            }
        }
        self.release(self.graph.exit(), Side::Bottom);
        let ends = self.zones[Side::Bottom as usize].ready.iter().copied().chain([self.graph.exit()]);
        self.critical_path =
            ends.map(|node| self.jobs[node as usize].from[Side::Top as usize].distance).max().unwrap_or(0);
        let in_flight = u64::from(self.critical_path) * u64::from(self.remaining[0]);
        self.is_latency_bound = self.has_model
            && (1..self.critical_path).contains(&cyclic_path)
            && in_flight > cyclic_path.max(self.remaining[0]).into();
        while !self.unplaced.is_empty() {
            let (node, side) = self.choose();
            self.place(node, side);
        }
    }

    fn choose(&mut self) -> (Node, Side) {
        for side in [Side::Bottom, Side::Top] {
            if let Some(node) = self.zones[side as usize].sole_choice(&mut self.jobs) {
                return (node, side);
            }
        }
        let ((bottom, bottom_waits), (top, top_waits)) = (self.favourite(Side::Bottom), self.favourite(Side::Top));
        let (bottom, top) = (self.reassessed(bottom), self.reassessed(top));
        let (chosen, waits) = match (bottom_waits, top_waits) {
            (true, _) => (top, top_waits),
            (false, true) => (bottom, top.compare_waiting(&bottom).is_ne()),
            (false, false) => (if top.beats_across(&bottom) { top } else { bottom }, false),
        };
        if waits {
            self.zones[chosen.side as usize].wait_for(&mut self.jobs, chosen.node);
        }
        (chosen.node, chosen.side)
    }

    /// A choice that was kept from an earlier step may have lost or gained its reasons to go first.
    fn reassessed(&self, kept: Candidate) -> Candidate {
        let (job, zone) = (&self.jobs[kept.node as usize], &self.zones[kept.side as usize]);
        Candidate::new(kept.node, job, zone, Policy::default(), Default::default())
    }

    fn policy(&mut self, side: Side) -> Policy {
        let latency = self.zones[side as usize].remaining_latency(&self.jobs);
        let (zone, other) = (&self.zones[side as usize], &self.zones[side.other() as usize]);
        let (mut resource, mut cycles) = (0, 0);
        for (place, (remaining, done)) in self.remaining.iter().zip(&other.done).enumerate() {
            if self.has_model && remaining + done > cycles {
                (resource, cycles) = (place, remaining + done);
            }
        }
        let is_bound_outside = cycles > latency + 1;
        let is_behind = zone.cycle > self.critical_path || zone.cycle != 0 && zone.cycle + latency > self.critical_path;
        let differs = zone.busiest != resource;
        Policy {
            shortens_latency: is_behind && !is_bound_outside,
            spared_resource: if differs && zone.is_resource_bound { zone.busiest } else { 0 },
            wanted_resource: if differs && is_bound_outside { resource } else { 0 },
        }
    }

    /// The best node of a side, and whether it would have to wait.
    fn favourite(&mut self, side: Side) -> (Candidate, bool) {
        let policy = self.policy(side);
        let zone = &mut self.zones[side as usize];
        // Where nothing depends on the order of the queue, looking again at an unchanged side would find the same.
        let is_settled = !zone.has_changed && !zone.has_matrix_jobs && self.goal != Goal::MemoryClauses;
        if let Some((last, last_policy)) = self.favourites[side as usize]
            && !self.jobs[last.node as usize].is_placed
            && (policy == Policy::default() || is_settled && policy == last_policy)
        {
            return (last, false);
        }
        zone.has_changed = false;
        let zone = &*zone;
        let judge = Judge { goal: self.goal, jobs: &self.jobs, policy, is_latency_bound: self.is_latency_bound };
        let pressure = self.estimate.pressure[side as usize];
        let is_safe = self.limits.are_far_from(pressure, self.estimate.steepest);
        let mut is_high = false;
        let mut overruns = |node: Node| {
            let overruns = self.limits.overruns(pressure, self.estimate.with(self.values, node, side));
            is_high |= overruns != [Overrun::default(); 2];
            overruns
        };
        let candidate = |node: Node, overruns| Candidate::new(node, &self.jobs[node as usize], zone, policy, overruns);
        let best = match is_safe {
            true => judge.best(zone.ready.iter().map(|&node| candidate(node, Default::default()))),
            false => judge.best(zone.ready.iter().map(|&node| candidate(node, overruns(node)))),
        };
        let mut best = (best.expect("some node is ready"), false);
        for &node in zone.waiting.iter().take_while(|_| zone.considers_waiting()) {
            let new = candidate(node, overruns(node));
            if new.compare_waiting(&best.0).is_lt() {
                best = (new, true);
            }
        }
        self.met_high_pressure |= is_high;
        self.favourites[side as usize] = Some((best.0, policy));
        best
    }

    fn place(&mut self, node: Node, side: Side) {
        self.zones.iter_mut().for_each(|zone| zone.withdraw(&mut self.jobs, node));
        self.jobs[node as usize].is_placed = true;
        match side {
            Side::Top if node != self.unplaced.start => self.move_before(node, self.unplaced.start),
            Side::Bottom if node + 1 != self.unplaced.end => self.move_down(node),
            _ => {}
        }
        let is_open = |&node: &Node| !self.jobs[node as usize].is_placed;
        let first = self.unplaced.clone().find(is_open).unwrap_or(self.unplaced.end);
        self.unplaced = first..(first..self.unplaced.end).rfind(is_open).map_or(first, |last| last + 1);
        self.estimate.advance(self.values, node, side);
        self.zones[side as usize].issue(&mut self.jobs[node as usize], &mut self.remaining);
        let next = if side == Side::Top { node } else { std::mem::replace(&mut self.floor, node) };
        self.attract_copies(node, side, next);
        self.release(node, side);
    }

    fn move_before(&mut self, node: Node, next: Node) {
        self.moves.push(Move::Before(node, next));
        if self.estimate.note_move(self.values, node) {
            self.zones.iter_mut().for_each(|zone| zone.has_changed = true);
        }
    }

    fn move_down(&mut self, node: Node) {
        self.move_before(node, self.floor);
        for touch in self.values.of(node).iter().filter(|touch| touch.read.any()) {
            let register = &self.values.registers[touch.register as usize];
            let inputs = self.values.inputs(touch).iter().map(|&input| self.values.values[input as usize]);
            let of_lanes = inputs.filter(|value| !value.is_live_out).map(|value| value.last_reader);
            let last_readers = of_lanes.chain(register.last_reader.filter(|_| register.at_exit.is_empty()));
            let is_passed = |&reader: &Node| reader != self.graph.exit() && !self.jobs[reader as usize].is_placed;
            self.moves.extend(last_readers.filter(is_passed).map(Move::Overtake));
        }
    }

    /// Brings the placed copies and constants that exist only for this node's physical registers next to it.
    fn attract_copies(&mut self, node: Node, side: Side, next: Node) {
        for edge in onward(self.graph, node, side.other()) {
            let is_physical = matches!(edge.kind, Kind::Data(reg) if reg.is_physical());
            let is_transfer = || self.jobs[edge.node as usize].pinning != Pinning::None;
            if is_physical && is_transfer() && onward(self.graph, edge.node, side).len() == 1 {
                self.move_before(edge.node, next);
            }
        }
    }

    fn release(&mut self, node: Node, side: Side) {
        let cycle = self.jobs[node as usize].from[side as usize].ready_cycle;
        for edge in onward(self.graph, node, side) {
            let job = &mut self.jobs[edge.node as usize];
            let standing = &mut job.from[side as usize];
            if edge.is_weak() {
                standing.weak_blockers -= 1;
                continue;
            }
            standing.ready_cycle = standing.ready_cycle.max(cycle + edge.latency);
            standing.blockers -= 1;
            if standing.blockers == 0 && !job.is_placed && edge.node != self.graph.exit() {
                self.zones[side.other() as usize].has_changed |= job.pinning != Pinning::None;
                self.zones[side as usize].admit(&mut self.jobs, edge.node);
                self.favourites[side as usize] = None;
            }
        }
    }
}

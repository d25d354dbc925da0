//! One end of a schedule in the making: its clock, the work that it has done, and the nodes that could come next.

use super::graph::Node;
use crate::target::RESOURCE_BOUND;
use std::collections::BinaryHeap;

/// No more nodes than this are compared. The rest wait.
pub const READY_LIMIT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Top,
    Bottom,
}

impl Side {
    pub fn other(self) -> Side {
        if self == Side::Top { Side::Bottom } else { Side::Top }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Queue {
    #[default]
    None,
    Ready(u32),
    Waiting(u32),
}

/// What is known of a node as seen from one side.
#[derive(Clone, Copy, Default)]
pub struct Standing {
    /// The longest path from this side to it.
    pub distance: u32,
    /// The first cycle at which its inputs from this side are there.
    pub ready_cycle: u32,
    /// Its neighbours on this side that are not placed yet.
    pub blockers: u32,
    pub weak_blockers: u32,
    queue: Queue,
}

/// How an instruction ties a physical register down, which it should do for as short a time as it can.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Pinning {
    #[default]
    None,
    /// Whether the source, and whether the destination, is physical.
    Copy([bool; 2]),
    /// Whether the destination is physical.
    Constant(bool),
}

#[derive(Clone, Copy, Default)]
pub struct Job {
    /// By [`Side`].
    pub from: [Standing; 2],
    /// As in [`Work`].
    pub cycles: [u8; RESOURCE_BOUND],
    pub cluster: Option<Node>,
    pub latency: u32,
    pub matrix_cycles: u8,
    pub pinning: Pinning,
    pub waits_in_order: bool,
    pub is_load: bool,
    pub is_placed: bool,
}

/// Cycles on each resource. Place 0 has the cycles of issuing.
pub type Work = [u32; RESOURCE_BOUND];

pub struct Zone {
    pub side: Side,
    pub ready: Vec<Node>,
    pub waiting: Vec<Node>,
    pub cycle: u32,
    pub done: Work,
    /// The place in `done` that limits this side.
    pub busiest: usize,
    pub is_resource_bound: bool,
    /// The cluster of the node that was placed last.
    pub cluster: Option<Node>,
    /// Whether it has placed a node, or gained one, since this was last cleared.
    pub has_changed: bool,
    /// Without a scheduling model, a node waits until its inputs are there.
    has_model: bool,
    pub has_matrix_jobs: bool,
    /// Queued nodes by their distance from the other side. Placed ones are dropped when they surface.
    longest: BinaryHeap<(u32, Node)>,
    /// The longest path from this side to a placed node.
    reached_latency: u32,
    /// What is left of the longest path from a placed node to the other side.
    trailing_latency: u32,
    earliest_ready_cycle: u32,
    matrix_mark: Option<u32>,
    has_new_cycle: bool,
}

impl Zone {
    pub fn new(side: Side, has_model: bool, has_matrix_jobs: bool) -> Zone {
        Zone {
            side,
            ready: Vec::new(),
            waiting: Vec::new(),
            cycle: 0,
            done: Work::default(),
            busiest: 0,
            is_resource_bound: false,
            cluster: None,
            has_changed: true,
            has_model,
            has_matrix_jobs,
            longest: BinaryHeap::new(),
            reached_latency: 0,
            trailing_latency: 0,
            earliest_ready_cycle: u32::MAX,
            matrix_mark: None,
            has_new_cycle: false,
        }
    }

    pub fn scheduled_latency(&self) -> u32 {
        self.reached_latency.max(self.cycle)
    }

    /// The longest path from here to the other side.
    pub fn remaining_latency(&mut self, jobs: &[Job]) -> u32 {
        while self.longest.peek().is_some_and(|&(_, node)| jobs[node as usize].is_placed) {
            self.longest.pop();
        }
        self.longest.peek().map_or(0, |longest| longest.0).max(self.trailing_latency)
    }

    /// Whether waiting nodes may be chosen too.
    pub fn considers_waiting(&self) -> bool {
        self.has_model && self.ready.len() + self.waiting.len() <= READY_LIMIT
    }

    fn matrix_free_cycle(&self, job: &Job) -> u32 {
        match self.matrix_mark.filter(|_| job.matrix_cycles != 0) {
            Some(mark) if self.side == Side::Top => mark,
            Some(mark) => mark + u32::from(job.matrix_cycles),
            None => 0,
        }
    }

    fn can_start(&self, job: &Job) -> bool {
        let has_inputs = self.has_model || job.from[self.side as usize].ready_cycle <= self.cycle;
        has_inputs && self.matrix_free_cycle(job) <= self.cycle && self.ready.len() < READY_LIMIT
    }

    /// Takes a node that has no blockers left.
    pub fn admit(&mut self, jobs: &mut [Job], node: Node) {
        let job = &jobs[node as usize];
        self.earliest_ready_cycle = self.earliest_ready_cycle.min(job.from[self.side as usize].ready_cycle);
        self.longest.push((job.from[self.side.other() as usize].distance, node));
        let is_ready = self.can_start(job);
        self.enqueue(jobs, node, is_ready);
    }

    fn enqueue(&mut self, jobs: &mut [Job], node: Node, is_ready: bool) {
        let queue = if is_ready { &mut self.ready } else { &mut self.waiting };
        let position = queue.len() as u32;
        jobs[node as usize].from[self.side as usize].queue =
            if is_ready { Queue::Ready(position) } else { Queue::Waiting(position) };
        queue.push(node);
        self.has_changed = true;
    }

    pub fn withdraw(&mut self, jobs: &mut [Job], node: Node) {
        let place = std::mem::take(&mut jobs[node as usize].from[self.side as usize].queue);
        let (queue, position) = match place {
            Queue::None => return,
            Queue::Ready(position) => (&mut self.ready, position as usize),
            Queue::Waiting(position) => (&mut self.waiting, position as usize),
        };
        queue.swap_remove(position);
        if let Some(&moved) = queue.get(position) {
            jobs[moved as usize].from[self.side as usize].queue = place;
        }
    }

    fn wake(&mut self, jobs: &mut [Job]) {
        if self.ready.is_empty() {
            self.earliest_ready_cycle = u32::MAX;
        }
        let mut position = 0;
        while let Some(&node) = self.waiting.get(position) {
            let job = &jobs[node as usize];
            self.earliest_ready_cycle = self.earliest_ready_cycle.min(job.from[self.side as usize].ready_cycle);
            if self.ready.len() >= READY_LIMIT {
                break;
            } else if self.can_start(job) {
                self.withdraw(jobs, node);
                self.enqueue(jobs, node, true);
            } else {
                position += 1;
            }
        }
        self.has_new_cycle = false;
    }

    /// Lets time pass until some node can start. Returns it if there is no other to consider.
    pub fn sole_choice(&mut self, jobs: &mut [Job]) -> Option<Node> {
        if self.has_new_cycle {
            self.wake(jobs);
        }
        let mut position = 0;
        while let Some(&node) = self.ready.get(position).filter(|_| self.has_matrix_jobs) {
            if self.matrix_free_cycle(&jobs[node as usize]) > self.cycle {
                self.withdraw(jobs, node);
                self.enqueue(jobs, node, false);
            } else {
                position += 1;
            }
        }
        while self.ready.is_empty() {
            assert!(!self.waiting.is_empty(), "the graph has no cycle");
            self.advance_to(self.cycle + 1);
            self.wake(jobs);
        }
        (self.ready.len() == 1 && (self.waiting.is_empty() || !self.considers_waiting())).then(|| self.ready[0])
    }

    /// Lets time pass until a node can start.
    pub fn wait_for(&mut self, jobs: &mut [Job], node: Node) {
        let job = &jobs[node as usize];
        let start = job.from[self.side as usize].ready_cycle.max(self.matrix_free_cycle(job));
        if start > self.cycle {
            self.advance_to(start);
        }
        self.wake(jobs);
    }

    fn advance_to(&mut self, cycle: u32) {
        let cycle = if self.has_model { cycle } else { cycle.max(self.earliest_ready_cycle) };
        self.trailing_latency = self.trailing_latency.saturating_sub(cycle - self.cycle);
        (self.cycle, self.has_new_cycle) = (cycle, true);
        self.is_resource_bound = self.done[self.busiest] > self.scheduled_latency();
    }

    /// Accounts for a node that is placed at this side.
    pub fn issue(&mut self, job: &mut Job, remaining: &mut Work) {
        let standing = &mut job.from[self.side as usize];
        standing.ready_cycle = standing.ready_cycle.max(self.cycle);
        let ready_cycle = if self.has_model { standing.ready_cycle } else { self.cycle };
        let start = ready_cycle.max(self.matrix_free_cycle(job));
        (self.cluster, self.has_changed) = (job.cluster, true);
        for (resource, &cycles) in
            job.cycles.iter().enumerate().filter(|&(resource, &cycles)| resource == 0 || cycles != 0)
        {
            self.done[resource] += u32::from(cycles);
            remaining[resource] -= u32::from(cycles);
            if self.done[resource] > self.done[self.busiest] {
                self.busiest = resource;
            }
        }
        if job.matrix_cycles != 0 {
            self.matrix_mark = Some(start + if self.side == Side::Top { job.matrix_cycles.into() } else { 0 });
        }
        self.reached_latency = self.reached_latency.max(job.from[self.side as usize].distance);
        self.trailing_latency = self.trailing_latency.max(job.from[self.side.other() as usize].distance);
        self.is_resource_bound = self.done[self.busiest] > self.scheduled_latency();
        let end = start + u32::from(job.cycles[0]);
        if end > self.cycle {
            self.advance_to(end);
        }
    }
}

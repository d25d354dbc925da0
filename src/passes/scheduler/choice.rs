//! Which of two nodes should be placed next.

use super::graph::Node;
use super::values::Weight;
use super::zone::{Job, Pinning, Side, Zone};
use std::cmp::Ordering;

/// VGPRs are watched for an excess from this far below their limit.
const VGPR_WARNING: i32 = 16;
const SGPRS: usize = 0;
const VGPRS: usize = 1;

/// What the schedule is meant to achieve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Occupancy,
    Parallelism,
    MemoryClauses,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// From here on, registers would be spilled.
    pub excess: Weight,
    /// From here on, waves would be lost. It is no higher than `excess`.
    pub critical: Weight,
}

/// By how much one kind of register is over a limit. Less is better: none at all, then VGPRs, then SGPRs.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Overrun(u32);

impl Overrun {
    fn of(set: usize, amount: i32) -> Overrun {
        let rank = if set == VGPRS { 1 } else { 2 };
        Overrun(u32::try_from(amount).map_or(0, |amount| rank << 24 | amount))
    }
}

impl Limits {
    pub fn are_far_from(&self, pressure: Weight, rise: Weight) -> bool {
        [SGPRS, VGPRS].into_iter().all(|set| pressure[set] + rise[set] < self.critical[set])
    }

    /// Of the excess limit and of the critical one, for one kind of register each.
    #[inline]
    pub fn overruns(&self, before: Weight, after: Weight) -> [Overrun; 2] {
        let watched = if before[VGPRS] + VGPR_WARNING >= self.excess[VGPRS] {
            Some(VGPRS)
        } else {
            (before[SGPRS] >= self.excess[SGPRS]).then_some(SGPRS)
        };
        let over = [SGPRS, VGPRS].map(|set| after[set] - self.critical[set]);
        let worse = if over[SGPRS] > over[VGPRS] { SGPRS } else { VGPRS };
        let excess = watched.map(|set| Overrun::of(set, after[set] - self.excess[set]));
        [excess.unwrap_or_default(), Overrun::of(worse, over[worse])]
    }
}

/// What one side should favour at the moment. Resource 0 is none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Policy {
    pub shortens_latency: bool,
    pub spared_resource: usize,
    pub wanted_resource: usize,
}

#[derive(Clone, Copy)]
pub struct Candidate {
    pub node: Node,
    pub side: Side,
    /// More is better.
    pinning: i8,
    pub overruns: [Overrun; 2],
    /// Cycles on the spared resource, and the negated cycles on the wanted one.
    resource_costs: (i32, i32),
}

impl Candidate {
    #[inline]
    pub fn new(node: Node, job: &Job, side: Side, policy: Policy, overruns: [Overrun; 2]) -> Candidate {
        let other = side.other() as usize;
        let pinning = match job.pinning {
            Pinning::Copy(is_physical) if is_physical[side as usize] => 1,
            Pinning::Copy(is_physical) if is_physical[other] => {
                if job.from[other].blockers == 0 {
                    -1
                } else {
                    1
                }
            }
            Pinning::Constant(true) => {
                if side == Side::Top {
                    -1
                } else {
                    1
                }
            }
            _ => 0,
        };
        let cycles = |resource: usize| match resource {
            0 => 0,
            _ => job.resources().find(|used| used.0 == resource).map_or(0, |used| used.1 as i32),
        };
        let resource_costs = (cycles(policy.spared_resource), -cycles(policy.wanted_resource));
        Candidate { node, side, pinning, overruns, resource_costs }
    }
}

/// Each method gives `Less` if `new` is the better.
pub struct Judge<'a> {
    pub goal: Goal,
    pub jobs: &'a [Job],
    pub zones: &'a [Zone; 2],
    pub policy: Policy,
    /// Whether the region is a loop whose iterations cannot hide each other's latency.
    pub is_latency_bound: bool,
}

impl Judge<'_> {
    /// Between the best nodes of the two sides, pressure does not count.
    pub fn across(&self, new: &Candidate, old: &Candidate) -> Ordering {
        by_pinning(new, old).then_with(|| self.by_cluster(new, old))
    }

    /// For a node that cannot start yet.
    pub fn while_waiting(&self, new: &Candidate, old: &Candidate) -> Ordering {
        let costs = |candidate: &Candidate| (candidate.overruns, candidate.resource_costs);
        by_pinning(new, old)
            .then_with(|| if new.side == old.side { costs(new).cmp(&costs(old)) } else { Ordering::Equal })
    }

    /// For two nodes of one side.
    #[inline]
    pub fn within(&self, new: &Candidate, old: &Candidate) -> Ordering {
        let latency_if = |wanted: bool| if wanted { self.by_latency(new, old) } else { Ordering::Equal };
        let by_resources = || new.resource_costs.cmp(&old.resource_costs);
        let by_registers = || by_pinning(new, old).then(new.overruns.cmp(&old.overruns));
        let by_the_rest = || {
            let late_latency = || latency_if(self.policy.shortens_latency && !self.is_latency_bound);
            self.by_weak_edges(new, old).then_with(by_resources).then_with(late_latency)
        };
        let by_merit = match self.goal {
            Goal::Occupancy => by_registers()
                .then_with(|| latency_if(self.is_latency_bound))
                .then_with(|| self.by_stall(new, old))
                .then_with(|| self.by_cluster(new, old))
                .then_with(by_the_rest),
            Goal::MemoryClauses => by_registers()
                .then_with(|| self.by_cluster(new, old))
                .then_with(|| latency_if(self.is_latency_bound))
                .then_with(|| self.by_slow_loads(new, old))
                .then_with(|| self.by_stall(new, old))
                .then_with(by_the_rest),
            Goal::Parallelism => (new.overruns[0].cmp(&old.overruns[0]))
                .then(by_pinning(new, old))
                .then_with(|| self.by_stall(new, old))
                .then_with(by_resources)
                .then_with(|| self.by_latency(new, old))
                .then_with(|| self.by_weak_edges(new, old))
                .then_with(|| self.by_cluster(new, old))
                .then(new.overruns[1].cmp(&old.overruns[1])),
        };
        by_merit.then_with(|| towards(new.side, new.node.cmp(&old.node)))
    }

    #[inline]
    fn by_key<K: Ord>(&self, new: &Candidate, old: &Candidate, key: impl Fn(&Job, &Zone) -> K) -> Ordering {
        let key =
            |candidate: &Candidate| key(&self.jobs[candidate.node as usize], &self.zones[candidate.side as usize]);
        key(new).cmp(&key(old))
    }

    #[inline]
    fn by_stall(&self, new: &Candidate, old: &Candidate) -> Ordering {
        self.by_key(new, old, |job, zone| {
            if job.waits_in_order { job.from[zone.side as usize].ready_cycle.saturating_sub(zone.cycle) } else { 0 }
        })
    }

    #[inline]
    fn by_cluster(&self, new: &Candidate, old: &Candidate) -> Ordering {
        self.by_key(new, old, |job, zone| job.cluster.is_none() || job.cluster != zone.cluster)
    }

    #[inline]
    fn by_weak_edges(&self, new: &Candidate, old: &Candidate) -> Ordering {
        self.by_key(new, old, |job, zone| job.from[zone.side as usize].weak_blockers)
    }

    /// The one that would not lengthen this side, then the one with the longer way to go.
    #[inline]
    fn by_latency(&self, new: &Candidate, old: &Candidate) -> Ordering {
        self.by_key(new, old, |job, zone| {
            let (behind, ahead) = (job.from[zone.side as usize], job.from[zone.side.other() as usize]);
            (behind.distance.max(zone.scheduled_latency()), std::cmp::Reverse(ahead.distance))
        })
    }

    /// A load that takes over ten times as long as the other node belongs above it.
    fn by_slow_loads(&self, new: &Candidate, old: &Candidate) -> Ordering {
        let (ours, theirs) = (&self.jobs[new.node as usize], &self.jobs[old.node as usize]);
        let is_slow = |job: &Job, other: &Job| job.is_load && job.latency > 10 * other.latency;
        towards(new.side, is_slow(theirs, ours).cmp(&is_slow(ours, theirs)))
    }
}

fn by_pinning(new: &Candidate, old: &Candidate) -> Ordering {
    old.pinning.cmp(&new.pinning)
}

/// Turns a preference for the top into one for `side`.
fn towards(side: Side, at_top: Ordering) -> Ordering {
    if side == Side::Top { at_top } else { at_top.reverse() }
}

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
    const BITS: u32 = 26;

    fn of(set: usize, amount: i32) -> Overrun {
        let rank = if set == VGPRS { 1 } else { 2 };
        Overrun(u32::try_from(amount).map_or(0, |amount| rank << (Overrun::BITS - 2) | amount))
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

/// A node with what speaks against it. In each field, less is better.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub node: Node,
    pub side: Side,
    pinning: u8,
    overruns: [Overrun; 2],
    stall: u32,
    leaves_cluster: bool,
    weak_blockers: u32,
    /// Cycles on the spared resource, then the lack of them on the wanted one.
    resources: u16,
    /// How far it would lengthen this side, then how short a way it has to go.
    latency: u64,
}

/// Joins two criteria, so that one comparison looks at the first and then at the second.
#[inline]
fn pair(first: u32, second: u32) -> u64 {
    u64::from(first) << 32 | u64::from(second)
}

impl Candidate {
    #[inline(always)]
    pub fn new(node: Node, job: &Job, zone: &Zone, policy: Policy, overruns: [Overrun; 2]) -> Candidate {
        const EAGER: u8 = 0;
        const INDIFFERENT: u8 = 1;
        const RELUCTANT: u8 = 2;
        let side = zone.side;
        let (behind, ahead) = (&job.from[side as usize], &job.from[side.other() as usize]);
        let pinning = match job.pinning {
            Pinning::None => INDIFFERENT,
            Pinning::Copy(is_physical) if is_physical[side as usize] => EAGER,
            Pinning::Copy([false, false]) | Pinning::Constant(false) => INDIFFERENT,
            Pinning::Copy(_) if ahead.blockers > 0 => EAGER,
            Pinning::Constant(true) if side == Side::Bottom => EAGER,
            _ => RELUCTANT,
        };
        let cycles = |resource: usize| if resource == 0 { 0 } else { job.cycles[resource] };
        Candidate {
            node,
            side,
            pinning,
            overruns,
            stall: if job.waits_in_order { behind.ready_cycle.saturating_sub(zone.cycle) } else { 0 },
            leaves_cluster: job.cluster.is_none() || job.cluster != zone.cluster,
            weak_blockers: behind.weak_blockers,
            resources: u16::from_be_bytes([cycles(policy.spared_resource), !cycles(policy.wanted_resource)]),
            latency: pair(behind.distance.max(zone.scheduled_latency()), !ahead.distance),
        }
    }

    /// Between the best nodes of the two sides, pressure does not count.
    pub fn beats_across(&self, other: &Candidate) -> bool {
        (self.pinning, self.leaves_cluster) < (other.pinning, other.leaves_cluster)
    }

    /// For a node that cannot start yet.
    pub fn compare_waiting(&self, other: &Candidate) -> Ordering {
        let costs =
            |candidate: &Candidate| (self.side == other.side).then_some((candidate.overruns, candidate.resources));
        (self.pinning, costs(self)).cmp(&(other.pinning, costs(other)))
    }
}

/// Compares the nodes of one side.
pub struct Judge<'a> {
    pub goal: Goal,
    pub jobs: &'a [Job],
    pub policy: Policy,
    /// Whether the region is a loop whose iterations cannot hide each other's latency.
    pub is_latency_bound: bool,
}

impl Judge<'_> {
    /// The criteria in the order of their weight for the goal.
    #[inline(always)]
    fn rank(&self, candidate: &Candidate) -> [u64; 6] {
        let &Candidate { node, side, pinning, overruns: [excess, critical], stall, weak_blockers, latency, .. } =
            candidate;
        let (leaves_cluster, resources) = (u32::from(candidate.leaves_cluster), u32::from(candidate.resources));
        let registers = pair(u32::from(pinning) << Overrun::BITS | excess.0, critical.0);
        let early = if self.is_latency_bound { latency } else { 0 };
        let late = if self.policy.shortens_latency { latency } else { 0 };
        let balance = pair(weak_blockers, resources);
        let order = u64::from(if side == Side::Top { node } else { !node });
        match self.goal {
            Goal::Occupancy => [registers, early, pair(stall, leaves_cluster), balance, late, order],
            Goal::MemoryClauses => {
                [registers << 1 | u64::from(leaves_cluster), early, stall.into(), balance, late, order]
            }
            Goal::Parallelism => {
                let last = pair(weak_blockers, leaves_cluster);
                [pair(excess.0, pinning.into()), pair(stall, resources), latency, last, critical.0.into(), order]
            }
        }
    }

    /// The best of some candidates.
    #[inline]
    pub fn best(&self, mut candidates: impl Iterator<Item = Candidate>) -> Option<Candidate> {
        let mut best = candidates.next()?;
        let mut best_rank = self.rank(&best);
        for new in candidates {
            let rank = self.rank(&new);
            let is_clause_tie = self.goal == Goal::MemoryClauses && rank[..2] == best_rank[..2];
            let by_loads = if is_clause_tie { self.by_slow_loads(&new, &best) } else { Ordering::Equal };
            if by_loads.then_with(|| rank.cmp(&best_rank)).is_lt() {
                (best, best_rank) = (new, rank);
            }
        }
        Some(best)
    }

    /// A load that takes over ten times as long as the other node belongs above it.
    fn by_slow_loads(&self, new: &Candidate, old: &Candidate) -> Ordering {
        let (ours, theirs) = (&self.jobs[new.node as usize], &self.jobs[old.node as usize]);
        let is_slow = |job: &Job, other: &Job| job.is_load && job.latency > 10 * other.latency;
        let at_top = is_slow(theirs, ours).cmp(&is_slow(ours, theirs));
        if new.side == Side::Top { at_top } else { at_top.reverse() }
    }
}

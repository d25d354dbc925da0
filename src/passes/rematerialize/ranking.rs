//! Which of the live values to recompute first.

use crate::analysis::{Frequencies, Liveness, Slot};
use crate::mir::{Function, IdVec, VirtReg};
use crate::passes::rematerializer::Rematerializer;
use std::cmp::Reverse;

/// The greatest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    is_favored: bool,
    cost: Reverse<i64>,
    /// The longer a value waits for its next user, the more code gains from its absence.
    next_use: u32,
}

#[derive(Clone, Default)]
struct Facts {
    /// The instructions that would run in addition, for each dword saved, if all of its users got clones.
    cost: i64,
    /// In order.
    uses: Vec<Slot>,
    is_favored: bool,
}

pub struct Ranking {
    of_original: IdVec<VirtReg, Facts>,
}

impl Ranking {
    /// What one instruction in the entry block costs.
    const UNIT: f64 = 1024.0;
    /// So that sums over many blocks cannot overflow.
    const MAX_COST: f64 = 1e12;

    pub fn new(
        function: &Function,
        liveness: &Liveness,
        values: &Rematerializer,
        frequencies: &Frequencies,
    ) -> Ranking {
        let mut ranking = Ranking { of_original: IdVec::default() };
        let cost_in = |block| (frequencies.relative(block) * Ranking::UNIT).min(Ranking::MAX_COST).round() as i64;
        for original in values.originals() {
            let users = values.users(function, liveness, original);
            let sites = users.chunk_by(|&first, &second| values.region_of(first) == values.region_of(second));
            let runs = sites.map(|site| cost_in(function.inst(site[0]).block())).fold(0, i64::saturating_add);
            let size = values.defs(original).len() + values.inputs(function, original).len();
            let saved = cost_in(liveness.slots.block_at(values.def_slot(original)));
            let cost = (runs.saturating_mul(size as i64) - saved) / i64::from(function.lanes(original).dwords().max(1));
            let uses = users.iter().map(|&user| liveness.slots.of(user)).collect();
            *ranking.of_original.grown_to(original) = Facts { cost, uses, is_favored: false };
        }
        ranking
    }

    /// Puts just these originals before all others, whatever they cost.
    pub fn favor(&mut self, originals: impl IntoIterator<Item = VirtReg>) {
        self.of_original.ids().for_each(|original| self.of_original[original].is_favored = false);
        originals.into_iter().for_each(|original| self.of_original[original].is_favored = true);
    }

    /// The rank of a version of `original` that is live at `slot`.
    pub fn rank(&self, original: VirtReg, slot: Slot) -> Rank {
        let Facts { cost, ref uses, is_favored } = self.of_original[original];
        let next_use = uses.get(uses.partition_point(|&read| read <= slot)).map_or(u32::MAX, |read| read.number());
        Rank { is_favored, cost: Reverse(if is_favored { 0 } else { cost }), next_use }
    }
}

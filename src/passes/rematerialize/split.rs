//! Ending a value's life at one point, by giving clones to the users that come after it.

use super::Search;
use crate::analysis::Slot;
use crate::mir::{BlockId, Inst, InstId, VirtReg};
use crate::passes::rematerializer::{Choice, Plan};
use rustc_hash::FxHashSet;

/// Work that grows with a register's users is not repeated for each of them beyond this many.
pub const MANY_USERS: usize = 64;

/// How many of an input's clones are considered for reuse.
const RECENT_CLONES: usize = 4;

pub struct Split {
    pub original: VirtReg,
    pub first_user: InstId,
    /// How many groups of users got a clone each.
    pub sites: usize,
}

impl Search<'_> {
    /// Whether a clone would have to stand at `moment` again.
    pub(super) fn is_needed_at_once(&self, version: VirtReg, inst: InstId, moment: Slot) -> bool {
        let inst = self.function.inst(inst);
        let reads = |inst: Inst| inst.bundle().any(|member| member.uses_reg(version));
        let is_clone = |inst: Inst| inst.id.index() >= self.first_clone;
        if moment.is_early() && reads(inst) {
            return true;
        }
        if !is_clone(inst) && !inst.modifies(version) {
            return false;
        }
        let mut later = inst.later().filter(|later| !later.is_debug_or_probe());
        later.find(|&later| reads(later) || !is_clone(later) && !later.modifies(version)).is_some_and(reads)
    }

    /// Makes a version dead at `moment`, if every user from there on can have a clone.
    pub(super) fn split(&mut self, version: VirtReg, moment: Slot) -> Option<Split> {
        let original = self.rematerializer.original(version)?;
        let users = self.users_after(version, moment);
        let place = |user| (self.rematerializer.region_of(user), self.liveness.slots.of(user) > moment);
        let most_users = if version == original { usize::MAX } else { MANY_USERS };
        let groups =
            users.chunk_by(|&first, &second| place(first) == place(second)).flat_map(|run| run.chunks(most_users));
        let plans =
            groups.map(|group| Some((self.plan(version, group[0], moment)?, group))).collect::<Option<Vec<_>>>()?;
        let split = Split { original, first_user: *users.first()?, sites: plans.len() };
        for (plan, group) in plans {
            let clone = self.rematerializer.carry_out(self.function, self.liveness, plan);
            let moved = self.rematerializer.transfer(self.function, self.liveness, (version, clone), group);
            moved.expect("a clone precedes the later users in its region");
        }
        Some(split)
    }

    /// The users that a version is live at `moment` for, in layout order.
    fn users_after(&self, version: VirtReg, moment: Slot) -> Vec<InstId> {
        let (function, slots, range) = (&*self.function, &self.liveness.slots, &self.liveness.intervals[version].main);
        let here = slots.block_at(moment);
        let (mut reached, mut pending) = (FxHashSet::<BlockId>::default(), vec![here]);
        while let Some(block) = pending.pop() {
            let successors = function.block(block).successors().iter().copied();
            pending.extend(successors.filter(|&next| range.is_live_at(slots.start(next)) && reached.insert(next)));
        }
        let mut users = self.rematerializer.users(function, self.liveness, version);
        users.retain(|&user| {
            let block = function.inst(user).block();
            reached.contains(&block) || block == here && slots.of(user) > moment
        });
        users
    }

    /// Prefers to let a version of an input live on until the user, if that adds nothing at `moment`: it costs no
    /// instruction, and can still be split where it is in the way. If it cannot be, it must be no larger than the value.
    fn plan(&self, version: VirtReg, user: InstId, moment: Slot) -> Option<Plan> {
        let dwords = |reg: VirtReg| self.function.lanes(reg).dwords();
        let ahead = moment..self.liveness.slots.of(user);
        let mut lengthened = 0;
        let lazy = self.plan_with(version, user, |input| {
            let is_ahead = self.is_near(input, user) && ahead.contains(&self.rematerializer.def_slot(input));
            let is_free = is_ahead || self.liveness.intervals[input].main.is_live_at(moment);
            lengthened += if is_free { dwords(input) } else { 0 };
            is_free
        })?;
        (lengthened <= dwords(version) || self.plan_with(version, user, |_| false).is_some()).then_some(lazy)
    }

    /// Whether a version is computed in a user's region, and so for the same threads.
    fn is_near(&self, version: VirtReg, user: InstId) -> bool {
        let values = &self.rematerializer;
        !values.is_deleted(version) && values.defs(version).all(|def| values.region_of(def) == values.region_of(user))
    }

    /// Reuses the inputs that are live at the user anyway or that `lengthens` accepts, and clones the others.
    fn plan_with(&self, version: VirtReg, user: InstId, mut lengthens: impl FnMut(VirtReg) -> bool) -> Option<Plan> {
        let (function, liveness, values) = (&*self.function, &*self.liveness, &self.rematerializer);
        let slot = liveness.slots.of(user);
        let choose = |input: VirtReg| {
            let is_usable = |&clone: &VirtReg| self.is_near(clone, user) && values.def_slot(clone) < slot;
            let newest = values.clones(input).iter().rev().take(RECENT_CLONES).copied().find(is_usable);
            let mut known = newest.into_iter().chain([input]);
            let live = known.clone().find(|&other| liveness.intervals[other].main.is_live_at(slot));
            live.or_else(|| known.find(|&other| lengthens(other))).map_or(Choice::Clone, Choice::Reuse)
        };
        let plan = values.plan(function, liveness, version, user, choose).ok()?;
        let is_allowed = |&source: &VirtReg| {
            let (from, to) = (liveness.slots.block_at(values.def_slot(source)), function.inst(user).block());
            values.defs(source).all(|def| liveness.threads_allow_clone(function.inst(def), from, to))
        };
        plan.sources().iter().all(is_allowed).then_some(plan)
    }
}

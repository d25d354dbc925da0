//! Making clones, and moving users to them.

use super::{Def, RegionId, Rematerializer, Version, precedes};
use crate::analysis::{LiveRange, Liveness, Slot};
use crate::mir::{Function, InstId, Mention, Place, RegOperand, VirtReg};
use smallvec::SmallVec;

/// What a clone reads in place of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// A new clone of the input, made along with it.
    Clone,
    /// A version of the input that exists, which then lives until there.
    Reuse(VirtReg),
}

/// Why a step would change the program's meaning, or cannot be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The instruction is in no region, or is only there for debuggers.
    OutsideRegions,
    /// No such user reads the version.
    NotAUser,
    /// This register, which is no value, is dead or has other contents there.
    Unavailable(VirtReg),
    /// This version is deleted, is one of another value, or is not computed on every path to there.
    OutOfReach(VirtReg),
    /// One plan would make more than [`Plan::MAX_CLONES`].
    TooManyClones,
}

/// Clones that can be made before one instruction. It holds until a version that it names is deleted.
#[derive(Clone, Debug)]
pub struct Plan {
    before: InstId,
    /// The versions to clone, each after its inputs.
    sources: SmallVec<[VirtReg; 4]>,
    /// An original, and the version of it that is read.
    reused: SmallVec<[(VirtReg, VirtReg); 4]>,
    /// How many sources were begun, the unfinished included.
    begun: usize,
}

impl Plan {
    pub const MAX_CLONES: usize = 64;

    /// The versions that get a clone, each after its inputs.
    pub fn sources(&self) -> &[VirtReg] {
        &self.sources
    }
}

impl Rematerializer {
    /// Plans a clone of a version just before an instruction.
    ///
    /// `choose` is asked once about each value that the new clones read, and is given the version that is read now.
    /// So `Choice::Reuse` keeps every input, and `|_| Choice::Clone` clones the whole tree.
    pub fn plan(
        &self,
        function: &Function,
        liveness: &Liveness,
        version: VirtReg,
        before: InstId,
        mut choose: impl FnMut(VirtReg) -> Choice,
    ) -> Result<Plan, Refusal> {
        if self.region_of(before).is_none() || liveness.slots.find(before).is_none() {
            return Err(Refusal::OutsideRegions);
        }
        let before = function.inst(before).bundle_head().id;
        let mut plan = Plan { before, sources: SmallVec::new(), reused: SmallVec::new(), begun: 0 };
        self.add_to_plan(function, liveness, &mut plan, version, &mut choose)?;
        Ok(plan)
    }

    fn add_to_plan(
        &self,
        function: &Function,
        liveness: &Liveness,
        plan: &mut Plan,
        source: VirtReg,
        choose: &mut impl FnMut(VirtReg) -> Choice,
    ) -> Result<(), Refusal> {
        plan.begun += 1;
        if plan.begun > Plan::MAX_CLONES {
            return Err(Refusal::TooManyClones);
        }
        let slot = liveness.slots.of(plan.before);
        self.check_place(function, liveness, self.version(source).original, slot)?;
        for input in self.inputs(function, source) {
            let original = self.version(input).original;
            let is_cloned = plan.sources.iter().any(|&other| self.version(other).original == original);
            if is_cloned || plan.reused.iter().any(|reused| reused.0 == original) {
                continue;
            }
            match choose(input) {
                Choice::Clone => self.add_to_plan(function, liveness, plan, input, choose)?,
                Choice::Reuse(chosen) => {
                    self.check_reach(liveness, chosen, original, slot)?;
                    plan.reused.push((original, chosen));
                }
            }
        }
        plan.sources.push(source);
        Ok(())
    }

    /// Whether a value could be recomputed at `slot`, if its inputs were there.
    fn check_place(
        &self,
        function: &Function,
        liveness: &Liveness,
        original: VirtReg,
        slot: Slot,
    ) -> Result<(), Refusal> {
        if !precedes(liveness, self.def_slot(original), slot) {
            return Err(Refusal::OutOfReach(original));
        }
        for def in &self.version(original).defs {
            for read in function.inst(def.inst).uses().filter(|read| read.reads()) {
                let Some(reg) = read.reg.virt().filter(|&reg| self.original(reg).is_none()) else { continue };
                if !has_same_contents(function, liveness, reg, read, def.slot, slot) {
                    return Err(Refusal::Unavailable(reg));
                }
            }
        }
        Ok(())
    }

    /// Whether the instruction at `slot` could read `version` for `original`.
    fn check_reach(&self, liveness: &Liveness, version: VirtReg, original: VirtReg, slot: Slot) -> Result<(), Refusal> {
        let reaches = self.original(version) == Some(original)
            && !self.is_deleted(version)
            && precedes(liveness, self.def_slot(version), slot);
        if reaches { Ok(()) } else { Err(Refusal::OutOfReach(version)) }
    }

    /// Inserts the clones, and returns that of the version that was asked for. It has no users yet.
    pub fn carry_out(&mut self, function: &mut Function, liveness: &mut Liveness, plan: Plan) -> VirtReg {
        let Plan { before, sources, reused: mut available, .. } = plan;
        for source in sources {
            let original = self.version(source).original;
            let clone = function.new_virt_reg_like(original);
            let mut defs = SmallVec::new();
            for template in self.defs(source).collect::<SmallVec<[_; 2]>>() {
                let inst = function.duplicate(template);
                function.set_reg(inst, 0, clone);
                self.substitute_inputs(function, inst, &available);
                self.note_operands(function, inst);
                function.place(inst, Place::Before(before));
                *self.regions.grown_to(inst) = self.region_of(before);
                defs.push(Def { inst, slot: liveness.slots.insert_late(function, inst) });
            }
            *self.versions.grown_to(clone) = Some(Version::new(original, defs));
            self.version_mut(original).clones.push(clone);
            self.mark_stale(clone);
            available.push((original, clone));
        }
        available[available.len() - 1].1
    }

    fn substitute_inputs(&self, function: &mut Function, inst: InstId, available: &[(VirtReg, VirtReg)]) {
        for index in 1..function.inst(inst).operands().len() {
            let read = function.inst(inst).reg(index).filter(|read| read.reads());
            let original = read.and_then(|read| self.original(read.reg.virt()?));
            if let Some(&(_, version)) = available.iter().find(|pair| Some(pair.0) == original) {
                function.set_reg(inst, index, version);
            }
        }
    }

    /// Makes users of one version read another. Either all of them move or none does.
    pub fn transfer(
        &mut self,
        function: &mut Function,
        liveness: &mut Liveness,
        (from, to): (VirtReg, VirtReg),
        users: &[InstId],
    ) -> Result<(), Refusal> {
        for &user in users {
            let reads = |read: RegOperand| read.reg == from && read.reads();
            let is_user = function.inst(user).bundle().any(|member| member.uses().any(reads));
            let slot = liveness.slots.find(user).filter(|_| is_user).ok_or(Refusal::NotAUser)?;
            self.check_reach(liveness, to, self.version(from).original, slot)?;
        }
        users.iter().for_each(|&user| self.redirect(function, user, from, to));
        self.delete_unused(function, liveness, vec![from]);
        Ok(())
    }

    /// Clones a version before its first user in a region, and moves its users there to the clone.
    pub fn clone_to_region(
        &mut self,
        function: &mut Function,
        liveness: &mut Liveness,
        version: VirtReg,
        region: RegionId,
        choose: impl FnMut(VirtReg) -> Choice,
    ) -> Result<VirtReg, Refusal> {
        let mut users = self.users(function, liveness, version);
        users.retain(|&user| self.region_of(user) == Some(region));
        let plan = self.plan(function, liveness, version, *users.first().ok_or(Refusal::NotAUser)?, choose)?;
        let clone = self.carry_out(function, liveness, plan);
        self.transfer(function, liveness, (version, clone), &users).map(|()| clone)
    }
}

/// Whether the lanes that `read` names are live at `there`, with the values that they had at `here`.
fn has_same_contents(
    function: &Function,
    liveness: &Liveness,
    reg: VirtReg,
    read: RegOperand,
    here: Slot,
    there: Slot,
) -> bool {
    let interval = &liveness.intervals[reg];
    let is_same = |range: &LiveRange| range.value_at(here).is_none_or(|value| range.value_at(there) == Some(value));
    if !interval.has_subranges() {
        return is_same(&interval.main);
    }
    // An `undef` def of other lanes ends these on one path, and their value keeps its name where the paths meet.
    let may_end_lanes = |def: Mention| {
        def.operand.is_undef() && liveness.slots.find(def.inst).is_none_or(|slot| !precedes(liveness, slot, here))
    };
    interval.main.is_live_at(there)
        && interval.subranges_in(read.sub.lanes()).all(|subrange| is_same(&subrange.range))
        && (is_same(&interval.main) || !function.defs(reg).any(may_end_lanes))
}

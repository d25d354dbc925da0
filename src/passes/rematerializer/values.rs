//! Regions, and finding the registers that can be recomputed.

use super::{Def, Rematerializer, Version, precedes, readers};
use crate::analysis::Liveness;
use crate::mir::{Function, IdVec, Inst, InstId, RegOperand, VirtReg};
use crate::target::LaneMask;
use smallvec::SmallVec;

crate::dense_id! {
    /// A [`Region`], by its position among those given to [`Rematerializer::new`].
    pub RegionId, "region"
}

/// Consecutive instructions of one block, with the rest of the last one's bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub first: InstId,
    pub last: InstId,
}

impl Region {
    /// For each block, what lies between its PHIs and labels and its second terminator, if anything does.
    pub fn of_blocks(function: &Function) -> impl Iterator<Item = Region> {
        function.blocks().filter_map(|block| {
            let first = function.bundles(block).find(|inst| !inst.is_phi() && !inst.is_position())?;
            let last = function.first_terminator(block).or_else(|| function.bundles(block).next_back())?;
            Some(Region { first: first.id, last: last.id })
        })
    }
}

impl Rematerializer {
    /// Finds the values. Regions must not overlap, and hold only instructions that a clone may be put before.
    pub fn new(function: &Function, liveness: &Liveness, regions: impl IntoIterator<Item = Region>) -> Rematerializer {
        Rematerializer::with_filter(function, liveness, regions, |_| true)
    }

    /// Like [`Rematerializer::new`], but only a register that `is_allowed` accepts can be a value.
    pub fn with_filter(
        function: &Function,
        liveness: &Liveness,
        regions: impl IntoIterator<Item = Region>,
        is_allowed: impl Fn(VirtReg) -> bool,
    ) -> Rematerializer {
        let mut rematerializer = Rematerializer {
            regions: IdVec::filled(function.inst_count(), None),
            positions: IdVec::filled(function.inst_count(), 0),
            versions: IdVec::default(),
            first_clone: function.virt_reg_count(),
            stale: Vec::new(),
            mention_orders: Default::default(),
        };
        function.all_insts().zip(1..).for_each(|(inst, position)| rematerializer.positions[inst.id] = position);
        for (number, Region { first, last }) in regions.into_iter().enumerate() {
            let earlier = std::iter::successors(Some(function.inst(first)), |inst| inst.next());
            for inst in earlier.take_while(|inst| inst.id != last).chain([function.inst(last)]) {
                rematerializer.regions[inst.id] = Some(RegionId::new(number));
            }
        }
        for reg in function.virt_regs() {
            let defs = rematerializer.recomputable_defs(function, liveness, reg).filter(|_| is_allowed(reg));
            rematerializer.versions.push(defs.map(|defs| Version::new(reg, defs)));
        }
        rematerializer
    }

    /// The defs of a register that is a value.
    fn recomputable_defs(&self, function: &Function, liveness: &Liveness, reg: VirtReg) -> Option<SmallVec<[Def; 1]>> {
        let region = self.region_of(function.defs(reg).next()?.inst)?;
        let (mut defs, mut written) = (SmallVec::<[Def; 1]>::new(), LaneMask::NONE);
        for def in function.defs(reg) {
            let is_fit = def.index == 0 && !def.operand.is_dead() && !written.overlaps(def.operand.sub.lanes());
            if !is_fit || self.region_of(def.inst) != Some(region) || !is_recomputable(function.inst(def.inst), reg) {
                return None;
            }
            written |= def.operand.sub.lanes();
            defs.push(Def { inst: def.inst, slot: liveness.slots.find(def.inst)? });
        }
        defs.sort_unstable_by_key(|def| def.slot);
        let keeps_lanes = |def: &Def| function.inst(def.inst).reads_virtual(reg);
        let builds_one_value = !keeps_lanes(&defs[0]) && defs[1..].iter().all(keeps_lanes);
        let complete = defs[defs.len() - 1].slot;
        let can_move = |user: InstId| {
            self.region_of(user).is_some()
                && liveness.dominators.is_reachable(function.inst(user).block())
                && precedes(liveness, complete, liveness.slots.of(user))
        };
        let reads_written =
            function.uses(reg).all(|read| !read.operand.reads() || written.overlaps(read.operand.sub.lanes()));
        let is_used = readers(function, reg).next().is_some();
        (builds_one_value && is_used && reads_written && readers(function, reg).all(can_move)).then_some(defs)
    }
}

fn is_recomputable(inst: Inst, reg: VirtReg) -> bool {
    let is_harmless = |read: RegOperand| match read.reg.phys() {
        Some(physical) => inst.is_ignorable_use(read) || inst.function.is_constant(physical),
        None => read.reg != reg,
    };
    !inst.is_bundled() && inst.is_rematerializable() && inst.defs().count() == 1 && inst.uses().all(is_harmless)
}

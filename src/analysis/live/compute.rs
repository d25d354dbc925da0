//! Working out live ranges from the operands of a register.

use super::{Extender, Flow, LiveInterval, LiveRange, Slot, Slots, SubRange};
use crate::mir::{Function, Mention, Reg, RegFlags, VirtReg};
use crate::target::{LaneMask, PhysReg, RegUnit};
use smallvec::SmallVec;

/// What one operand does to its register.
#[derive(Clone, Copy)]
struct Access {
    slot: Slot,
    /// Those that the operand names; all for the whole register.
    lanes: LaneMask,
    is_def: bool,
    /// Whether it reads its lanes or, as a def, keeps the others.
    reads: bool,
}

type Accesses = SmallVec<[Access; 16]>;

/// Where an operand writes, or needs its register to be live up to.
#[inline]
pub fn access_slot(function: &Function, slots: &Slots, Mention { inst, index, operand }: Mention) -> Slot {
    let view = function.inst(inst);
    if operand.is_def() {
        return slots.of(inst).def(operand.is_early_clobber());
    }
    if view.is_phi()
        && let Some(predecessor) = view.operands().get(index + 1).and_then(|block| block.as_block())
    {
        return slots.end(predecessor);
    }
    slots.of(inst).def(operand.tied_to().and_then(|def| view.reg(def)).is_some_and(|def| def.is_early_clobber()))
}

/// For an input of a PHI, the last moment of the block that it comes from.
pub fn phi_read_slot(function: &Function, slots: &Slots, mention: Mention) -> Option<Slot> {
    let is_input = mention.operand.is_use() && function.inst(mention.inst).is_phi();
    is_input.then(|| slots.previous_moment(access_slot(function, slots, mention)))
}

/// The operands that matter to liveness, in list order, and whether any has a kill flag.
fn accesses(flow: Flow, reg: Reg) -> (Accesses, bool) {
    let (mut accesses, mut has_kills) = (Accesses::new(), false);
    for mention in flow.function.mentions(reg) {
        let operand = mention.operand;
        has_kills |= operand.is_kill();
        if (operand.is_def() || operand.reads()) && flow.slots.find(mention.inst).is_some() {
            let slot = access_slot(flow.function, flow.slots, mention);
            accesses.push(Access {
                slot,
                lanes: operand.sub.lanes(),
                is_def: operand.is_def(),
                reads: operand.reads(),
            });
        }
    }
    (accesses, has_kills)
}

/// The sorted slots at which a def of other lanes leaves some of `lanes` undefined.
pub fn undefining_slots(function: &Function, slots: &Slots, reg: VirtReg, lanes: LaneMask) -> SmallVec<[Slot; 4]> {
    let lanes = lanes & function.lanes(reg);
    let defs = function.defs(reg).filter(|def| def.operand.is_undef() && !def.operand.sub.lanes().contains(lanes));
    let mut undefs: SmallVec<[Slot; 4]> = defs.map(|def| access_slot(function, slots, def)).collect();
    undefs.sort_unstable();
    undefs
}

/// The coarsest sets of lanes that no operand cuts through, the newest first. Empty if none names a part.
fn partition(accesses: &[Access], whole: LaneMask) -> SmallVec<[LaneMask; 8]> {
    let Some(first_part) = accesses.iter().position(|access| access.lanes != LaneMask::ALL) else {
        return SmallVec::new();
    };
    let mut sets: SmallVec<[LaneMask; 8]> = SmallVec::new();
    if first_part > 0 && accesses[0].is_def {
        sets.push(whole);
    }
    for access in &accesses[first_part..] {
        let lanes = if access.lanes == LaneMask::ALL { whole } else { access.lanes };
        let mut missing = lanes;
        for position in (0..sets.len()).rev() {
            let set = sets[position];
            missing &= !set;
            if set.overlaps(lanes) && !lanes.contains(set) {
                sets[position] &= !lanes;
                sets.push(set & lanes);
            }
        }
        sets.extend(Some(missing).filter(|missing| missing.any()));
    }
    sets.reverse();
    sets
}

impl Extender {
    /// A register's liveness as its operands say. Also returns whether any of them has a kill flag.
    pub fn compute_interval(&mut self, flow: Flow, reg: VirtReg) -> (LiveInterval, bool) {
        let (accesses, has_kills) = accesses(flow, reg.into());
        let (defs, uses) = accesses.split_at(accesses.partition_point(|access| access.is_def));
        let class = flow.function.virt_reg(reg).class.filter(|class| class.has_disjoint_parts());
        let mut interval = LiveInterval::default();
        let sets = class.map(|class| partition(&accesses, class.lanes())).unwrap_or_default();
        interval.subranges.reserve_exact(sets.len());
        for lanes in sets {
            let touches = |access: &&Access| access.lanes.overlaps(lanes);
            let mut range = LiveRange::of_dead_defs(defs.iter().filter(touches).map(|def| def.slot));
            if range.is_empty() {
                continue;
            }
            let undefining = defs.iter().filter(|def| !def.reads && !def.lanes.contains(lanes));
            let mut undefs: SmallVec<[Slot; 4]> = undefining.map(|def| def.slot).collect();
            undefs.sort_unstable();
            self.reset();
            uses.iter().filter(touches).for_each(|read| self.extend(flow, &mut range, read.slot, &undefs));
            interval.subranges.push(SubRange { lanes, range });
        }
        if interval.has_subranges() {
            self.compute_main_from(flow, reg, &accesses, &mut interval);
        } else {
            interval.main = LiveRange::of_dead_defs(defs.iter().map(|def| def.slot));
            self.reset();
            self.extend_to_reads(flow, &mut interval.main, &accesses, &[]);
        }
        (interval, has_kills)
    }

    /// Replaces the main range with one made from the subranges' defs and the register's reads.
    pub fn compute_main_range(&mut self, flow: Flow, reg: VirtReg, interval: &mut LiveInterval) {
        self.compute_main_from(flow, reg, &accesses(flow, reg.into()).0, interval);
    }

    fn compute_main_from(&mut self, flow: Flow, reg: VirtReg, accesses: &[Access], interval: &mut LiveInterval) {
        let defs = interval.subranges.iter().flat_map(|subrange| subrange.range.values()).map(|(_, def)| def);
        interval.main = LiveRange::of_dead_defs(defs.filter(|def| !def.is_base()));
        self.reset();
        let undefs = undefining_slots(flow.function, flow.slots, reg, LaneMask::ALL);
        self.extend_to_reads(flow, &mut interval.main, accesses, &undefs);
    }

    fn extend_to_reads(&mut self, flow: Flow, range: &mut LiveRange, accesses: &[Access], undefs: &[Slot]) {
        accesses.iter().filter(|access| access.reads).for_each(|read| self.extend(flow, range, read.slot, undefs));
    }

    /// The liveness of a unit, given the registers in use that hold it and the blocks where it arrives from outside.
    /// A reserved unit gets its defs only.
    pub(super) fn compute_unit(
        &mut self,
        flow: Flow,
        unit: RegUnit,
        holders: &[PhysReg],
        arrivals: &[Slot],
    ) -> LiveRange {
        let defs = holders.iter().flat_map(|&holder| flow.function.defs(holder));
        let defs = defs.filter(|def| flow.slots.find(def.inst).is_some());
        let defs = defs.map(|def| access_slot(flow.function, flow.slots, def));
        let mut range = LiveRange::of_dead_defs(arrivals.iter().copied().chain(defs));
        if !flow.function.reserved.contains(unit) {
            self.reset();
            for &holder in holders {
                self.extend_to_reads(flow, &mut range, &accesses(flow, holder.into()).0, &[]);
            }
        }
        range
    }
}

/// Makes the flags of a register's defs agree with its main range, and drops values that meet but are never read.
///
/// Returns whether any value is unread, in which case the interval may have come apart. Instructions whose results
/// are now all dead are passed to `on_dead`.
pub(super) fn mark_dead_values(
    function: &mut Function,
    slots: &Slots,
    reg: VirtReg,
    main: &mut LiveRange,
    mut on_dead: impl FnMut(crate::mir::InstId),
) -> bool {
    let has_parts = function.defs(reg).any(|def| def.operand.sub.is_some() && !def.operand.is_undef());
    let (mut has_unread, mut has_unread_phis) = (false, false);
    for index in 0..main.defs.len() {
        let Some(def) = main.defs[index] else { continue };
        let position = main.find(def);
        let is_unread = main.segments.get(position).is_none_or(|segment| segment.end == def.dead());
        has_unread |= is_unread;
        let Some(inst) = slots.inst_at(def) else {
            if is_unread {
                (main.defs[index], has_unread_phis) = (None, true);
            }
            continue;
        };
        if has_parts && main.segments[..position].last().is_none_or(|earlier| earlier.end < def) {
            let is_part = |def: crate::mir::RegOperand| def.is_def() && def.reg == reg && def.sub.is_some();
            function.set_flags_where(inst, RegFlags::UNDEF, true, is_part);
        }
        if is_unread {
            function.mark_dead(inst, reg.into(), false);
            if function.inst(inst).all_defs_are_dead() {
                on_dead(inst);
            }
        }
    }
    if has_unread_phis {
        main.segments.retain(|segment| main.defs[segment.value.index()].is_some());
    }
    has_unread
}

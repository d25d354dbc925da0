//! Giving each SGPR spill slot lanes of a VGPR, and rewriting its spills and reloads to use them.

use super::Usage;
use crate::analysis::Liveness;
use crate::diagnostic::Diagnostic;
use crate::mir::{
    FrameIndex, Function, InstId, NewInst, Operand, Place, Reg, RegFlags, RegOperand, SlotAccess, VirtReg,
};
use crate::passes::Journal;
use crate::target::{Opcode, PhysReg, RegClass, SubIndex};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::ops::Range;

type Lanes = SmallVec<[(Reg, u32); 2]>;

/// A virtual VGPR whose lanes hold spilled SGPRs.
pub struct Holder {
    pub reg: VirtReg,
    /// In layout order.
    pub accesses: Vec<Access>,
}

pub struct Access {
    /// The first instruction of the spill or reload.
    pub first: InstId,
    pub slot: FrameIndex,
    pub is_reload: bool,
}

pub struct Lowering<'a> {
    function: &'a mut Function,
    liveness: Option<&'a mut Liveness>,
    journal: &'a mut Journal,
    /// The slots of callee-saved registers. Their lanes are in physical VGPRs, so that an unwinder can find them.
    saves: Range<i32>,
    lanes: FxHashMap<FrameIndex, Lanes>,
    holders: Vec<Holder>,
    virtual_lanes: u32,
    physical_lanes: u32,
}

impl<'a> Lowering<'a> {
    pub fn new(
        function: &'a mut Function,
        liveness: Option<&'a mut Liveness>,
        journal: &'a mut Journal,
        saves: Range<i32>,
    ) -> Lowering<'a> {
        let (lanes, holders) = Default::default();
        Lowering { function, liveness, journal, saves, lanes, holders, virtual_lanes: 0, physical_lanes: 0 }
    }

    pub fn lower_all(mut self) -> Result<Vec<Holder>, Diagnostic> {
        let (mut spills, mut in_memory) = (Vec::new(), FxHashSet::default());
        for inst in self.function.all_insts().filter(|inst| !inst.is_debug()) {
            let is_plain = inst.opcode().is_sgpr_spill() && !inst.is_bundled();
            match is_plain.then(|| inst.slot_load().or(inst.slot_store())).flatten() {
                Some(access) => spills.push((inst.id, access)),
                // Whatever else names a slot would not find its value in lanes.
                None => in_memory.extend(inst.operands().iter().filter_map(|operand| operand.as_frame())),
            }
        }
        for (inst, access) in spills.into_iter().filter(|(_, access)| !in_memory.contains(&access.slot)) {
            if !access.value.is_undef() {
                self.lower(inst, access)?;
            } else if let Some(liveness) = &mut self.liveness {
                liveness.slots.erase(self.function, inst);
            } else {
                self.function.remove(inst);
            }
        }
        self.drop_slots();
        Ok(self.holders)
    }

    fn drop_slots(&mut self) {
        self.lanes.keys().for_each(|&slot| self.function.header.frame[slot].is_dead = true);
        let is_lost = |operand: &Operand| operand.as_frame().is_some_and(|slot| self.lanes.contains_key(&slot));
        let lost = self.function.all_insts().filter(|inst| inst.is_debug_value()).flat_map(|inst| {
            inst.operands()
                .iter()
                .enumerate()
                .filter(|(_, operand)| is_lost(operand))
                .map(move |(index, _)| (inst.id, index))
        });
        for (inst, index) in lost.collect::<Vec<_>>() {
            self.function.set_operand(inst, index, RegOperand::new(Reg::NONE, RegFlags::DEBUG));
        }
    }

    fn lower(&mut self, inst: InstId, SlotAccess { value, slot }: SlotAccess) -> Result<(), Diagnostic> {
        let span = self.function.inst(inst).span();
        let whole = value.reg.phys().ok_or_else(|| {
            Diagnostic::at(span, "`si-lower-sgpr-spills` needs the SGPRs of a spill to be physical registers")
        })?;
        let (dwords, bytes) = (whole.size_bits() as usize / 32, self.function.header.frame[slot].size);
        if bytes < 4 * dwords as u64 {
            return Err(Diagnostic::at(span, format!("`${whole:?}` does not fit in a stack object of {bytes} bytes")));
        }
        let Some(lanes) = self.lanes_of(slot) else {
            self.journal.explain_at(span, || format!("no VGPR has lanes for `${whole:?}`, so it goes to memory"));
            return Ok(());
        };
        self.journal.count("SGPR spills and reloads moved to lanes");
        self.journal
            .explain_at(span, || format!("`${whole:?}` is kept in `{:?}` from lane {}", lanes[0].0, lanes[0].1));
        let first = self.replace(inst, value, whole, &lanes[..dwords]);
        for reg in lanes.chunk_by(|one, other| one.0 == other.0).filter_map(|run| run[0].0.virt()) {
            let position = self.holders.partition_point(|holder| holder.reg < reg);
            self.holders[position].accesses.push(Access { first, slot, is_reload: value.is_def() });
        }
        Ok(())
    }

    /// Returns the first of the instructions that stand for `inst`.
    fn replace(&mut self, inst: InstId, value: RegOperand, whole: PhysReg, lanes: &[(Reg, u32)]) -> InstId {
        let (origin, mut first) = (self.function.inst(inst).origin(), None);
        let heir = if value.is_def() { lanes.len() - 1 } else { 0 };
        for dword in 0..lanes.len() {
            let new = self.function.insert(Place::Before(inst), lane_move(value, whole, lanes, dword).origin(origin));
            first.get_or_insert(new);
            match &mut self.liveness {
                Some(liveness) if dword == heir => liveness.slots.replace(inst, self.function.inst(new)),
                Some(liveness) => liveness.slots.insert(self.function, new),
                None => continue,
            };
        }
        self.function.remove(inst);
        self.liveness.iter_mut().for_each(|liveness| liveness.forget_units(whole));
        first.unwrap_or(inst)
    }

    fn lanes_of(&mut self, slot: FrameIndex) -> Option<Lanes> {
        if !self.lanes.contains_key(&slot) {
            let count = self.function.header.frame[slot].size / 4;
            if count > self.function.subtarget.wave_size().into() {
                return None;
            }
            let is_save = self.saves.contains(&slot.0);
            let lanes = (0..count).map(|_| if is_save { self.physical_lane() } else { Some(self.virtual_lane()) });
            let lanes = lanes.collect::<Option<_>>()?;
            self.lanes.insert(slot, lanes);
        }
        self.lanes.get(&slot).cloned()
    }

    fn virtual_lane(&mut self) -> (Reg, u32) {
        let lane = self.virtual_lanes % self.function.subtarget.wave_size();
        if lane == 0 {
            let reg = self.function.new_virt_reg(RegClass::VGPR_32);
            self.function.virt_reg_mut(reg).is_whole_wave = true;
            self.holders.push(Holder { reg, accesses: Vec::new() });
        }
        self.virtual_lanes += 1;
        (self.holders[self.holders.len() - 1].reg.into(), lane)
    }

    fn physical_lane(&mut self) -> Option<(Reg, u32)> {
        let lane = self.physical_lanes % self.function.subtarget.wave_size();
        if lane == 0 {
            let usage = Usage::of(self.function);
            let reg = *RegClass::VGPR_32.members().iter().rfind(|&&reg| usage.is_spare(self.function, reg))?;
            for block in self.function.blocks().collect::<Vec<_>>() {
                self.function.block_mut(block).add_live_in(reg);
                self.function.block_mut(block).sort_live_ins();
            }
            self.function.header.info.spill_vgprs.push(reg);
            self.function.header.info.wwm_reserved.push(reg);
            self.function.update_reserved();
            self.liveness.iter_mut().for_each(|liveness| liveness.forget_units(reg));
        }
        self.physical_lanes += 1;
        Some(((*self.function.header.info.spill_vgprs.last()?).into(), lane))
    }
}

/// Implicit operands keep the liveness of a tuple whole, since some of its parts may be undefined.
fn lane_move(value: RegOperand, whole: PhysReg, lanes: &[(Reg, u32)], dword: usize) -> NewInst {
    let (holder, lane) = lanes[dword];
    let part = SubIndex::of_dwords(dword as u32, 1).and_then(|index| whole.part(index)).unwrap_or(whole);
    let (is_first, is_last) = (dword == 0, dword + 1 == lanes.len());
    let read = |reg: PhysReg| RegOperand::read(reg).with_if(RegFlags::KILL, value.is_kill() && is_last);
    let new = match value.is_def() {
        true => NewInst::new(Opcode::SI_RESTORE_S32_FROM_VGPR).def(part).read(holder).imm(lane.into()),
        false => {
            NewInst::new(Opcode::SI_SPILL_S32_TO_VGPR).def(holder).operand(read(part)).imm(lane.into()).read(holder)
        }
    };
    let whole_def = (is_first && !is_last).then(|| RegOperand::def(whole));
    let whole_use = (value.is_use() && is_first != is_last).then(|| read(whole));
    whole_def.into_iter().chain(whole_use).map(RegOperand::implicit).fold(new, NewInst::operand)
}

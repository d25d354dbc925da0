//! Keeps debuggers from showing a joined register's other value.

use super::conflicts::{Fate, Plan};
use crate::analysis::{LiveRange, Slot, Slots};
use crate::mir::{Function, InstId, Reg, VirtReg};
use crate::target::SubIndex;
use rustc_hash::FxHashMap;

/// For each register, the debug values that name it, with the slot that follows each, in order.
pub struct DebugReaders(FxHashMap<VirtReg, Vec<(Slot, InstId)>>);

impl DebugReaders {
    pub fn collect(function: &Function, slots: &Slots) -> DebugReaders {
        let mut by_reg = FxHashMap::<_, Vec<_>>::default();
        for block in function.blocks() {
            let mut next = slots.end(block);
            for inst in function.insts(block).rev() {
                next = slots.find(inst.id).unwrap_or(next);
                if inst.is_debug_value() {
                    inst.regs()
                        .filter_map(|operand| operand.reg.virt())
                        .for_each(|reg| by_reg.entry(reg).or_default().push((next, inst.id)));
                }
            }
        }
        DebugReaders(by_reg)
    }

    /// Whether any names the register that has this name.
    pub fn mention(&self, name: VirtReg) -> bool {
        self.0.contains_key(&name)
    }

    /// Blanks each debug value of one register at which the joined register will hold a value of the other.
    /// Each register comes with its name.
    pub fn forget_overwritten(
        &self,
        function: &mut Function,
        regs: [(VirtReg, VirtReg); 2],
        ranges: &[LiveRange; 2],
        plan: &Plan,
    ) {
        for (side, (reg, name)) in regs.into_iter().enumerate() {
            let places = self.0.get(&name).into_iter().flatten();
            for &(slot, inst) in places.filter(|&&(slot, _)| ranges[1 - side].is_live_at(slot)) {
                let own = ranges[side].segments.get(ranges[side].find(slot));
                let survives = own.is_some_and(|own| {
                    matches!(plan.verdicts[side][own.value.index()].fate, Fate::Stays | Fate::Erased)
                });
                if !survives && function.inst(inst).uses_reg(reg) {
                    blank(function, inst);
                }
            }
        }
    }
}

fn blank(function: &mut Function, inst: InstId) {
    for (index, _) in function.inst(inst).indexed_regs().collect::<Vec<_>>() {
        function.set_reg(inst, index, Reg::NONE);
        function.set_sub(inst, index, SubIndex::NONE);
    }
}

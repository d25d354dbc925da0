//! Brings spilled values back into registers that came free after allocation.

use crate::analysis::{LiveInterval, Liveness};
use crate::mir::{FrameIndex, Function, InstId, NewInst, Place, RegOperand, VirtReg};
use crate::passes::Context;
use crate::passes::allocation::{Allocation, Orders, SpillSlots};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

pub fn unspill(function: &mut Function, context: &mut Context, liveness: &mut Liveness, allocation: &mut Allocation) {
    let orders = Orders::of(function, context);
    let Some(SpillSlots(slots)) = context.handover.get() else { return };
    let mut accesses = plain_accesses(function);
    let mut slots: Vec<_> = slots.iter().filter(|(_, slot)| slot.class.has_vgprs()).collect();
    slots.sort_by_key(|(_, slot)| Reverse(slot.range.size()));
    for (&index, slot) in slots {
        let Some(accesses) = accesses.remove(&index).flatten() else { continue };
        // The register is made only if it finds a place. Until then its number stands for the slot.
        let reg = VirtReg::new(function.virt_reg_count());
        liveness.intervals.put(reg, LiveInterval { main: slot.range.clone(), ..LiveInterval::default() });
        let mut order = orders.order(slot.class).iter().copied();
        let free = order.find(|&physical| allocation.matrix.is_free(function, liveness, reg, physical));
        liveness.intervals.remove(reg);
        allocation.matrix.forget_intervals();
        let Some(physical) = free else { continue };
        function.new_virt_reg(slot.class);
        for (inst, value) in accesses {
            context.journal.explain(function, inst, || format!("the slot's value stays in `${physical:?}` instead"));
            let copy = match value.is_def() {
                true => NewInst::copy(value, RegOperand::read(reg)),
                false => NewInst::copy(RegOperand::def(reg), value),
            };
            let copy = function.insert(Place::Before(inst), copy.origin(function.inst(inst).origin()));
            liveness.slots.replace(inst, function.inst(copy));
            function.remove(inst);
        }
        liveness.recompute(function, reg);
        for part in liveness.split_components(function, reg).into_iter().chain([reg]) {
            allocation.assign(part, &liveness.intervals[part], physical);
        }
        function.header.frame[index].is_dead = true;
    }
}

/// The spills and reloads of each slot, with their values. `None` if a copy could not stand for one of its accesses.
fn plain_accesses(function: &Function) -> FxHashMap<FrameIndex, Option<Vec<(InstId, RegOperand)>>> {
    let mut accesses = FxHashMap::<_, Option<Vec<_>>>::default();
    for inst in function.all_insts() {
        for index in inst.operands().iter().filter_map(|operand| operand.as_frame()) {
            let is_plain = inst.opcode().is_vector_spill() && !inst.opcode().is_whole_wave_spill();
            let known = accesses.entry(index).or_insert(Some(Vec::new()));
            match known.as_mut().zip(inst.reg(0).filter(|_| is_plain)) {
                Some((list, value)) => list.push((inst.id, value)),
                None => *known = None,
            }
        }
    }
    accesses
}

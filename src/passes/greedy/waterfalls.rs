//! Loops that serve some threads in each round while the others wait.
//!
//! The header switches the waiting threads off, and they next run at its start. The CFG has no edge for that, so a value
//! that enters the header may seem dead before the switch, although those threads need it again.

use super::State;
use super::queue::Stage;
use crate::analysis::{LiveInterval, LoopId, Segment, Slot, ValueId};
use crate::mir::{Inst, InstId, NewInst, Place, VirtReg};
use crate::target::Opcode;
use std::collections::BTreeSet;

/// For each such header, the instruction that switches threads off, and the registers that were made to reach it.
pub struct Waterfalls(Vec<(InstId, BTreeSet<VirtReg>)>);

impl Waterfalls {
    pub fn find(state: &State) -> Waterfalls {
        let function = &*state.function;
        let switch_of = |id: LoopId| {
            let header = state.loops[id].header;
            let swaps_threads = |inst: Inst| {
                matches!(inst.opcode(), Opcode::S_XOR_B32_term | Opcode::S_XOR_B64_term) && inst.changes_exec()
            };
            let mut latches =
                function.block(header).predecessors().iter().filter(|&&from| state.loops.contains(id, from));
            latches.find(|&&latch| function.first_terminator(latch).is_some_and(swaps_threads))?;
            let switch = function.bundles(header).find(|inst| inst.changes_exec())?;
            matches!(switch.opcode(), Opcode::S_AND_SAVEEXEC_B32 | Opcode::S_AND_SAVEEXEC_B64).then_some(switch.id)
        };
        Waterfalls(state.loops.all().filter_map(switch_of).map(|switch| (switch, BTreeSet::new())).collect())
    }

    /// Makes each register that the waiting threads would lose live up to the switch, and queues it again.
    /// Returns whether there was any.
    pub fn protect_registers(&mut self, state: &mut State) -> bool {
        let mut has_changed = false;
        for (switch, protected) in &mut self.0 {
            let (start, end) = stretch(state, *switch);
            for reg in overwritten(state, *switch) {
                state.explain(reg, |_| "must stay for the threads that wait in a loop".to_owned());
                state.unassign(reg);
                let LiveInterval { main, subranges, .. } = &mut state.liveness.intervals[reg];
                for range in subranges.iter_mut().map(|subrange| &mut subrange.range).chain([main]) {
                    range.extend_in_block(start, end.reg());
                }
                // It now outlives its original, and a split would lose what no read asks for.
                state.allocation.assignment.make_original(reg);
                state.progress.set_stage(reg, Stage::Spill);
                state.enqueue(reg);
                protected.insert(reg);
                has_changed = true;
            }
        }
        has_changed
    }

    /// Once allocation is over, gives the protected registers a read, so that later passes keep them too.
    pub fn add_reads(&self, state: &mut State) {
        let mut lifted = Vec::new();
        for &(switch, ref protected) in &self.0 {
            for &reg in protected {
                if state.interval(reg).main.is_live_at(stretch(state, switch).1) {
                    lifted.extend(state.unassign(reg).map(|physical| (reg, physical)));
                    let read = NewInst::new(Opcode::KILL).read(reg).origin(state.function.inst(switch).origin());
                    let read = state.function.insert(Place::Before(switch), read);
                    state.liveness.slots.insert(state.function, read);
                }
            }
        }
        for (reg, physical) in lifted {
            state.liveness.shrink(state.function, reg, &mut Vec::new());
            state.assign(reg, physical);
        }
    }

    /// Keeps a later pass from giving a slot that the waiting threads need to a store in the header.
    pub fn protect_slots(&self, state: &mut State) {
        for &(switch, _) in &self.0 {
            let (start, end) = stretch(state, switch);
            if state.function.inst(switch).earlier().any(|inst| inst.slot_store().is_some()) {
                let entering = state.spill_slots.0.values_mut().filter(|slot| slot.range.is_live_at(start));
                let of_vectors = entering.filter(|slot| slot.class.has_vector_registers());
                of_vectors.for_each(|slot| slot.cover([Segment { start, end, value: ValueId::new(0) }]));
            }
        }
    }
}

/// From the header's start to its switch.
fn stretch(state: &State, switch: InstId) -> (Slot, Slot) {
    let slots = &state.liveness.slots;
    (slots.start(state.function.inst(switch).block()), slots.of(switch))
}

/// The vector registers that enter the header, and whose place another value takes before the switch.
fn overwritten(state: &State, switch: InstId) -> BTreeSet<VirtReg> {
    let ((start, end), matrix) = (stretch(state, switch), &state.allocation.matrix);
    let written = state.function.inst(switch).earlier().flat_map(Inst::defs).filter_map(|def| {
        let (reg, whole) = def.reg.virt().and_then(|reg| Some((reg, state.physical(reg)?)))?;
        Some((reg, whole, whole.part(def.sub).filter(|_| !whole.is_sgpr())?))
    });
    let mut lost = BTreeSet::new();
    for (writer, whole, part) in written {
        for occupants in matrix.units(part).map(|unit| matrix.occupants(unit)) {
            let holder_at = |slot| occupants.get(occupants.find(slot)).filter(|it| it.start <= slot).map(|it| it.reg);
            let is_same_value =
                |reg| state.original(reg) == state.original(writer) && state.physical(reg) == Some(whole);
            lost.extend(holder_at(start).filter(|&reg| !is_same_value(reg) && holder_at(end) != Some(reg)));
        }
    }
    lost
}

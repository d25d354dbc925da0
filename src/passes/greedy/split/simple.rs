//! The splits that need no search: a piece for each block with accesses, or for each restrictive instruction.

use super::editor::{Editor, Mode, REMAINDER};
use super::uses::Uses;
use crate::analysis::Slot;
use crate::mir::{Inst, VirtReg};
use crate::passes::greedy::State;
use crate::passes::greedy::queue::Stage;
use crate::passes::greedy::weights::whole_copy;
use crate::target::LaneMask;

/// llc trusts a lane to be live only if every register that has it is made up of its parts, as from dword 16 on.
const COUNTED_AS_LIVE: LaneMask = LaneMask(u64::MAX << 32);

pub fn split_around_blocks(state: &mut State, uses: &Uses) -> Option<Vec<VirtReg>> {
    let is_restricted = state.is_restricted(uses.reg);
    let chosen = uses.blocks.iter().filter(|stretch| uses.is_worth_isolating(state, stretch, is_restricted));
    let chosen = Some(chosen.collect::<Vec<_>>()).filter(|chosen| !chosen.is_empty())?;
    state.explain(uses.reg, |_| "is split around each block that uses it".to_owned());
    state.journal.count("live ranges split around blocks");
    let mut editor = Editor::new(state, uses.reg, Mode::FewestExecuted);
    chosen.into_iter().for_each(|stretch| editor.isolate(stretch));
    let pieces = editor.finish();
    for &(reg, piece) in &pieces {
        state.progress.start_at(reg, if piece == REMAINDER { Stage::Spill } else { Stage::New });
    }
    Some(pieces.into_iter().map(|(reg, _)| reg).collect())
}

/// This is like spilling, but to a wider class, or to a register of which fewer lanes are live.
pub fn split_around_instructions(state: &mut State, uses: &Uses) -> Option<Vec<VirtReg>> {
    let (reg, is_restricted) = (uses.reg, state.is_restricted(uses.reg));
    if uses.slots.len() <= 1 || !is_restricted && !state.interval(reg).has_subranges() {
        return None;
    }
    let widest = state.function.subtarget.widest_legal_class(state.function.class(reg));
    let choices = |class| state.orders.order(class).len();
    let gains = |&slot: &Slot| match state.liveness.slots.inst_at(slot).map(|inst| state.function.inst(inst)) {
        Some(inst) if whole_copy(inst).is_some() => false,
        Some(inst) if is_restricted => {
            state.class_allowed_by(inst.id, reg, widest).map_or(0, choices) != choices(widest)
        }
        Some(inst) => reads_lanes_that_may_end(state, inst, reg, slot),
        None => false,
    };
    let chosen =
        Some(uses.slots.iter().copied().filter(gains).collect::<Vec<_>>()).filter(|slots| !slots.is_empty())?;
    state.explain(reg, |_| "is split around single instructions".to_owned());
    state.journal.count("live ranges split around instructions");
    let mut editor = Editor::new(state, reg, Mode::Fewest);
    for slot in chosen {
        let piece = editor.open();
        let (start, end) = (editor.enter_before(piece, slot), editor.leave_after(slot));
        editor.owners.give(start, end, piece);
    }
    let pieces: Vec<_> = editor.finish().into_iter().map(|(reg, _)| reg).collect();
    pieces.iter().for_each(|&reg| state.progress.start_at(reg, Stage::Spill));
    Some(pieces)
}

/// Whether the bundle at `head` reads or keeps lanes of `reg` that do not count as live after it.
fn reads_lanes_that_may_end(state: &State, head: Inst, reg: VirtReg, slot: Slot) -> bool {
    if !head.is_bundled() && head.copy_operands().is_some_and(|(to, from)| to.sub == from.sub) {
        return false;
    }
    let (whole, mut read) = (state.function.lanes(reg), LaneMask::NONE);
    for operand in head.bundle().flat_map(Inst::regs).filter(|operand| operand.reg == reg) {
        match (operand.is_def(), operand.sub.is_some(), operand.is_undef()) {
            (false, false, false) => {
                read = whole;
                break;
            }
            (false, true, _) => read |= operand.sub.lanes(),
            (true, _, false) => read |= !operand.sub.lanes(),
            (_, _, true) => {}
        }
    }
    !(state.interval(reg).lanes_at(slot, whole) & COUNTED_AS_LIVE).contains(read)
}

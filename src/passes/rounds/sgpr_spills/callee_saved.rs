//! Spills at the start of a function, and reloads at each return, of the callee-saved SGPRs that it changes.

use super::Usage;
use crate::analysis::Liveness;
use crate::mir::{BlockId, FrameIndex, Function, Inst, NewInst, Place, Properties, RegFlags, RegOperand};
use crate::target::{PhysReg, RegClass};
use std::ops::Range;

/// Returns the numbers of the stack objects that it made.
pub fn save_and_restore(function: &mut Function, mut liveness: Option<&mut Liveness>) -> Range<i32> {
    let first = function.header.frame.objects.len() as i32;
    let Some(entry) = function.entry().filter(|_| !function.ir().attributes.has("naked")) else { return first..first };
    function.header.frame.is_callee_saved_info_valid = true;
    let registers = registers_to_save(function);
    let with_slot = |reg: PhysReg| {
        let class = reg.base_class()?;
        Some((
            reg,
            function.header.frame.add_spill_slot(class.spill_bytes().into(), class.spill_alignment().into()),
            class,
        ))
    };
    let saved: Vec<(PhysReg, FrameIndex, RegClass)> = registers.into_iter().filter_map(with_slot).collect();
    if saved.is_empty() {
        return first..first;
    }
    let save_block = function.header.frame.save_points.first().map_or(entry, |point| point.block);
    let start = function.start_of(save_block);
    for &(reg, slot, class) in &saved {
        let is_argument = function.block(save_block).live_ins.iter().any(|live| live.reg.overlaps(reg));
        let spill = function.new_spill(RegOperand::read(reg).with_if(RegFlags::KILL, !is_argument), slot, class);
        insert(function, liveness.as_deref_mut(), start, spill, reg);
    }
    saved.iter().for_each(|&(reg, ..)| function.block_mut(entry).add_live_in(reg));
    function.block_mut(entry).sort_live_ins();
    for block in restore_blocks(function) {
        let end = function.before_terminators(block);
        for &(reg, slot, class) in saved.iter().rev() {
            let reload = function.new_reload(reg, slot, class);
            insert(function, liveness.as_deref_mut(), end, reload, reg);
        }
    }
    first..first + saved.len() as i32
}

fn insert(function: &mut Function, liveness: Option<&mut Liveness>, place: Place, new: Option<NewInst>, reg: PhysReg) {
    let Some(new) = new else { return };
    let inst = function.insert(place, new.origin(function.origin_at(place)));
    if let Some(liveness) = liveness {
        liveness.slots.insert(function, inst);
        liveness.forget_units(reg);
    }
}

fn restore_blocks(function: &Function) -> Vec<BlockId> {
    let returns = |&block: &BlockId| function.bundles(block).next_back().is_some_and(Inst::is_return);
    let frame = &function.header.frame;
    if frame.save_points.is_empty() {
        return function.blocks().filter(returns).collect();
    }
    let chosen = frame.restore_points.iter().map(|point| point.block);
    chosen.filter(|block| returns(block) || !function.block(*block).successors().is_empty()).collect()
}

/// The prolog itself looks after vector registers, the stack pointer and the frame pointer.
fn registers_to_save(function: &Function) -> Vec<PhysReg> {
    let (header, candidates) = (&function.header, function.callee_saved_registers());
    if candidates.is_empty() {
        return Vec::new();
    }
    let usage = Usage::of(function);
    let is_changed = |reg| header.has(Properties::CALLS_UNWIND_INIT) || usage.is_modified(function, reg);
    if header.info.is_entry_function {
        return candidates.iter().copied().filter(|&reg| is_changed(reg)).collect();
    }
    let must_save = |reg| Some(reg) != header.info.stack_pointer && is_changed(reg);
    let has_stack = header.info.has_spilled_sgprs || candidates.iter().copied().any(must_save);
    let has_frame_pointer = header.frame.has_calls && has_stack || needs_frame_pointer(function);
    let loses_return_address = header.frame.has_calls || usage.is_modified(function, PhysReg::return_address());
    let is_saved_here = |&reg: &PhysReg| {
        loses_return_address && PhysReg::return_address().contains(reg)
            || reg.is_sgpr() && must_save(reg) && !(has_frame_pointer && Some(reg) == header.info.frame_offset)
    };
    candidates.iter().copied().filter(is_saved_here).collect()
}

fn needs_frame_pointer(function: &Function) -> bool {
    let frame = &function.header.frame;
    if frame.has_calls && !function.header.calling_convention.is_chain() {
        return frame.stack_size != 0;
    }
    frame.has_variable_sized_objects()
        || frame.has_stack_map
        || frame.has_patch_point
        || frame.is_frame_address_taken
        || function.has_base_pointer()
        || function.ir().attributes.get("frame-pointer") == Some("all")
}

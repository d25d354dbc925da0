//! The passes around the round for whole-wave registers, whose inactive threads hold values too.

use super::usage::Usage;
use super::with_kept_liveness;
use crate::analysis::Liveness;
use crate::diagnostic::Diagnostic;
use crate::mir::{Function, InstId, Mention, NewInst, Place, RegFlags, RegOperand, VirtReg};
use crate::passes::allocation::{Allocation, Orders};
use crate::passes::{Context, Pass, Setting};
use crate::target::{Opcode, PhysReg};

const INCLUDES_SPILL_LANES: Setting =
    Setting::switch("amdgpu-prealloc-sgpr-spill-vgprs", "Also set VGPRs aside for the lanes that SGPRs are spilled to");

pub const PREALLOCATE: Pass = Pass {
    options: &[INCLUDES_SPILL_LANES],
    ..Pass::new("si-pre-allocate-wwm-regs", "Sets VGPRs aside for what strict whole-wave code writes", preallocate)
};

pub const LOWER_COPIES: Pass = Pass {
    keeps_allocation: true,
    ..Pass::new("si-lower-wwm-copies", "Turns each WWM_COPY into a COPY with all threads active", lower_copies)
};

pub const RESERVE: Pass = Pass::new("amdgpu-reserve-wwm-regs", "Reserves the VGPRs that hold spilled SGPRs", reserve);

fn add_reservation(function: &mut Function, reg: PhysReg) {
    let reserved = &mut function.header.info.wwm_reserved;
    reserved.extend((!reserved.contains(&reg)).then_some(reg));
}

fn preallocate(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mut liveness = context.analyses.take_liveness(function);
    let defs = whole_wave_defs(function, context, &liveness);
    if !defs.is_empty() {
        for (reg, physical) in choose_registers(function, context, &mut liveness, defs)? {
            for Mention { inst, index, operand } in function.all_mentions(reg).collect::<Vec<_>>() {
                let part = physical.part(operand.sub).unwrap_or(PhysReg::NONE);
                function.set_operand(inst, index, RegOperand::new(part, operand.flags));
            }
            liveness.intervals.remove(reg);
            liveness.forget_units(physical);
            add_reservation(function, physical);
        }
        function.update_reserved();
    }
    context.analyses.keep_liveness(function, liveness);
    Ok(())
}

/// In reverse postorder. A strict region ends with its block at the latest.
fn whole_wave_defs(function: &Function, context: &Context, liveness: &Liveness) -> Vec<(InstId, VirtReg)> {
    let name = INCLUDES_SPILL_LANES.name;
    let includes_lanes = context.options.is_on(name) || function.ir().attributes.has(name);
    let mut defs = Vec::new();
    for &block in liveness.dominators.postorder().iter().rev() {
        let mut is_strict = false;
        for inst in function.insts(block) {
            match inst.opcode() {
                Opcode::ENTER_STRICT_WWM | Opcode::ENTER_STRICT_WQM => is_strict = true,
                Opcode::EXIT_STRICT_WWM | Opcode::EXIT_STRICT_WQM => is_strict = false,
                _ => {}
            }
            let counts = if inst.opcode() == Opcode::SI_SPILL_S32_TO_VGPR { includes_lanes } else { is_strict };
            if counts {
                let written = inst.defs().filter(|def| !def.is_implicit()).filter_map(|def| def.reg.virt());
                defs.extend(written.filter(|&reg| function.class(reg).is_vgpr()).map(|reg| (inst.id, reg)));
            }
        }
    }
    defs
}

fn choose_registers(
    function: &mut Function,
    context: &mut Context,
    liveness: &mut Liveness,
    defs: Vec<(InstId, VirtReg)>,
) -> Result<Vec<(VirtReg, PhysReg)>, Diagnostic> {
    // These values cannot be spilled, so stress would only make the pass fail.
    let (orders, usage) = (Orders::limited(function, usize::MAX), Usage::of(function));
    let mut allocation = Allocation::take(context, function, liveness);
    let mut chosen = Vec::new();
    for (inst, reg) in defs {
        if allocation.assignment.physical(reg).is_some() {
            continue;
        }
        let (class, order) = (function.class(reg), orders.order(function.class(reg)));
        let mut unnamed = order.iter().copied().filter(|&physical| !usage.is_named(physical));
        let free = unnamed.find(|&physical| allocation.matrix.is_free(function, liveness, reg, physical));
        let physical = free.ok_or_else(|| {
            let (name, limit) = (function.spelling(reg), order.len());
            let message =
                format!("whole-wave `{name}` needs a {class:?} register to itself, but all {limit} are taken");
            Diagnostic::at(function.inst(inst).span(), message)
        })?;
        let text = || format!("`${physical:?}` is set aside for whole-wave `{}`", function.spelling(reg));
        context.journal.explain(function, inst, text);
        allocation.assign(reg, &liveness.intervals[reg], physical);
        chosen.push((reg, physical));
    }
    Ok(chosen)
}

fn lower_copies(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let copies = function.all_insts().filter(|inst| inst.opcode() == Opcode::WWM_COPY && !inst.is_bundled());
    let copies: Vec<_> = copies.map(|inst| inst.id).collect();
    if copies.is_empty() || function.virt_reg_count() == 0 {
        return Ok(());
    }
    with_kept_liveness(function, context, |function, context, mut liveness| {
        let mut saved = Vec::new();
        for copy in copies {
            activate_all_threads(function, liveness.as_deref_mut(), copy)?;
            context.journal.explain(function, copy, || "all threads are turned on around the copy".into());
            function.set_opcode(copy, Opcode::COPY);
            let written =
                function.inst(copy).reg(0).and_then(|to| to.reg.virt()).zip(context.handover.get::<Allocation>());
            let written = written.and_then(|(reg, allocation)| allocation.assignment.physical(reg));
            if let Some(reg) = written.filter(|&reg| !saved.contains(&reg) && prolog_saves(function, reg)) {
                function.header.frame.add_spill_slot(4, 4);
                saved.push(reg);
            }
        }
        Ok(())
    })
}

/// Whether a caller may keep values in the inactive threads of `reg`.
fn prolog_saves(function: &Function, reg: PhysReg) -> bool {
    let header = &function.header;
    let is_handed_on = reg.hardware_index() >= 8 && header.frame.has_tail_call && !header.info.has_init_whole_wave;
    !header.info.is_entry_function && (!header.calling_convention.is_chain() || is_handed_on)
}

fn activate_all_threads(
    function: &mut Function,
    mut liveness: Option<&mut Liveness>,
    copy: InstId,
) -> Result<(), Diagnostic> {
    let keeper = function.header.info.sgpr_for_exec_copy.ok_or_else(|| {
        Diagnostic::at(function.inst(copy).span(), "a whole-wave copy needs an SGPR for exec, and none is set aside")
            .with_help("name one with `sgprForEXECCopy` in `machineFunctionInfo`")
    })?;
    let is_scc_live = liveness.as_deref_mut().is_none_or(|liveness| {
        let slot = liveness.slots.of(copy);
        liveness.ensure_unit(function, PhysReg::SCC.units()[0]).is_live_at(slot)
    });
    let (exec, before, after) = (function.subtarget.exec(), Place::Before(copy), function.after(copy));
    let (set, save_and_set) = match function.subtarget.is_wave32() {
        true => (Opcode::S_MOV_B32, Opcode::S_OR_SAVEEXEC_B32),
        false => (Opcode::S_MOV_B64, Opcode::S_OR_SAVEEXEC_B64),
    };
    let moved = |to, from| NewInst::new(set).def(to).operand(RegOperand::read(from).with(RegFlags::KILL));
    let opening = match is_scc_live {
        true => vec![moved(keeper, exec), NewInst::new(set).def(exec).imm(-1)],
        false => vec![NewInst::new(save_and_set).def(keeper).imm(-1)],
    };
    for (place, new) in opening.into_iter().map(|new| (before, new)).chain([(after, moved(exec, keeper))]) {
        let inst = function.insert(place, new.origin(function.inst(copy).origin()));
        let writes_scc = function.mark_dead(inst, PhysReg::SCC.into(), false);
        if let Some(liveness) = liveness.as_deref_mut() {
            let slot = liveness.slots.insert(function, inst);
            [exec, keeper].into_iter().for_each(|reg| liveness.forget_units(reg));
            if writes_scc {
                liveness.add_physical_def(PhysReg::SCC, slot.reg());
            }
        }
    }
    Ok(())
}

fn reserve(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let spills = function.all_insts().filter(|inst| inst.opcode().is_lane_spill());
    let holders = spills.map(|inst| (inst.id, usize::from(inst.opcode() == Opcode::SI_RESTORE_S32_FROM_VGPR)));
    for (inst, index) in holders.collect::<Vec<_>>() {
        let reg = function.inst(inst).reg(index).and_then(|holder| holder.reg.phys()).ok_or_else(|| {
            let span = function.inst(inst).operand_span(index);
            Diagnostic::at(span, "`amdgpu-reserve-wwm-regs` needs this VGPR to be allocated")
                .with_help("run `greedy<wwm>` and `virtregrewriter<no-clear-vregs>` first")
        })?;
        if !function.header.info.wwm_reserved.contains(&reg) {
            context.journal.explain(function, inst, || format!("`${reg:?}` holds spilled SGPRs, so it is reserved"));
            add_reservation(function, reg);
        }
    }
    let reserved = function.header.info.wwm_reserved.iter().flat_map(|&reg| function.all_mentions(reg));
    for mention in reserved.collect::<Vec<_>>() {
        function.set_flags(mention.inst, mention.index, RegFlags::RENAMABLE, false);
    }
    function.header.info.non_wwm_vgprs.clear();
    function.update_reserved();
    Ok(())
}

//! A function's document, down to `body`.

use super::Printer;
use super::output::Output;
use super::yaml::Mapping;
use crate::mir::{
    ArgumentPlace, DebugVariable, Frame, FrameIndex, Function, FunctionInfo, MODE_KEYS, Properties, Reg,
    SPECIAL_ARGUMENTS, SavePoint, StackId, StackObjectKind, VirtReg,
};
use crate::target::PhysReg;

/// llc names a virtual register by number in the header, even if it has a name.
fn register(reg: impl Into<Reg>) -> String {
    let reg = reg.into();
    match reg.virt() {
        Some(reg) => ["%", itoa::Buffer::new().format(reg.index())].concat(),
        None => ["$", reg.phys().unwrap_or(PhysReg::NONE).name()].concat(),
    }
}

fn optional_register(reg: Option<impl Into<Reg>>) -> String {
    reg.map(register).unwrap_or_default()
}

fn name_of<T: PartialEq>(value: T, names: &[(T, &'static str)]) -> &'static str {
    names.iter().find(|entry| entry.0 == value).map_or("", |entry| entry.1)
}

impl Printer<'_> {
    pub(super) fn document(&mut self) {
        let (function, header) = (self.function, &self.function.header);
        let machine_metadata = self.metadata.definitions(function);
        self.out.text("---");
        if !header.allocation_history.is_empty() {
            self.out.text("\n").text(crate::mir::Header::HISTORY_MARK).text(function.text(header.allocation_history));
        }
        let mut yaml = Mapping::top_level(self.out, self.options.simplify);
        yaml.always("name", function.name());
        yaml.always("alignment", header.alignment);
        for (property, key) in Properties::KEYS {
            match Properties::COMPUTED.contains(property) {
                true => yaml.always(key, header.has(property)),
                false => yaml.plain(key, header.has(property)),
            }
        }
        registers(&mut yaml, function);
        yaml.block("frameInfo", |yaml| frame_info(yaml, function));
        stack_objects(&mut yaml, function);
        tables(&mut yaml, function);
        yaml.block("machineFunctionInfo", |yaml| function_info(yaml, &header.info, &header.frame));
        jump_tables(&mut yaml, function);
        yaml.scalars("machineMetadataNodes", machine_metadata.into_iter());
        if function.entry().is_some() || !self.options.simplify {
            yaml.key("body").text(" |");
        }
        self.out.push(b'\n');
        self.body();
        self.out.text("...\n");
    }
}

fn registers(yaml: &mut Mapping, function: &Function) {
    let numbered = function.virt_regs().filter(|&reg| function.virt_reg(reg).name.is_empty());
    yaml.list("registers", numbered, |item, reg| register_row(item, function, reg));
    yaml.rows("liveins", &function.header.live_ins, |row, live_in| {
        row.always("reg", register(live_in.register));
        row.plain("virtual-reg", optional_register(live_in.copy));
    });
    if let Some(registers) = &function.header.callee_saved_registers {
        yaml.flow_list("calleeSavedRegisters", registers.iter().copied().map(register));
    }
}

fn register_row(item: &mut Mapping, function: &Function, reg: VirtReg) {
    let (info, simplify) = (function.virt_reg(reg), item.is_simplified());
    let class = info.class_or_bank_name();
    // Most rows have no hint and no flag, and are short enough for one line.
    let shortcut = |out: &mut Vec<u8>| {
        let width = class.len() + reg.index().max(1).ilog10() as usize;
        let is_usual = info.hint.is_none() && !info.is_whole_wave && width <= 24;
        if is_usual {
            out.text("{ id: ").small_number(reg.index() as i64).text(", class: ").text(class);
            _ = if simplify { out.text(" }") } else { out.text(", preferred-register: '', flags: [  ] }") };
        }
        is_usual
    };
    item.row(shortcut, |row| {
        row.always("id", reg.index());
        row.always("class", class);
        row.plain("preferred-register", optional_register(info.hint));
        if info.is_whole_wave || !simplify {
            row.flow_list("flags", info.is_whole_wave.then_some("WWM_REG"));
        }
    });
}

fn frame_info(yaml: &mut Mapping, function: &Function) {
    let frame = &function.header.frame;
    let slot = |index: Option<FrameIndex>| {
        index.map(|index| super::piece(function, |printer| printer.stack_reference(index))).unwrap_or_default()
    };
    yaml.plain("isFrameAddressTaken", frame.is_frame_address_taken);
    yaml.plain("isReturnAddressTaken", frame.is_return_address_taken);
    yaml.plain("hasStackMap", frame.has_stack_map);
    yaml.plain("hasPatchPoint", frame.has_patch_point);
    yaml.plain("stackSize", frame.stack_size);
    yaml.plain("offsetAdjustment", frame.offset_adjustment);
    yaml.always("maxAlignment", frame.max_align());
    yaml.plain("adjustsStack", frame.adjusts_stack);
    yaml.plain("hasCalls", frame.has_calls);
    yaml.plain("stackProtector", slot(frame.stack_protector));
    yaml.plain("functionContext", slot(frame.function_context));
    yaml.field("maxCallFrameSize", frame.max_call_frame_size.unwrap_or(u32::MAX), u32::MAX);
    yaml.plain("cvBytesOfCalleeSavedRegisters", frame.code_view_callee_saved_bytes);
    yaml.plain("hasOpaqueSPAdjustment", frame.has_opaque_sp_adjustment);
    yaml.plain("hasVAStart", frame.has_va_start);
    yaml.plain("hasMustTailInVarArgFunc", frame.has_must_tail_in_var_arg_function);
    yaml.plain("hasTailCall", frame.has_tail_call);
    yaml.plain("isCalleeSavedInfoValid", frame.is_callee_saved_info_valid);
    yaml.plain("localFrameSize", frame.local_frame_size);
    for (key, points) in [("savePoint", &frame.save_points), ("restorePoint", &frame.restore_points)] {
        if !points.is_empty() {
            yaml.list(key, points, save_point);
        }
    }
}

fn save_point(yaml: &mut Mapping, point: &SavePoint) {
    yaml.always("point", format!("%bb.{}", point.block.index()));
    match point.registers.is_empty() {
        true => yaml.list("registers", &point.registers, |_, _| {}),
        false => yaml.scalars("registers", point.registers.iter().copied().map(register)),
    }
}

fn stack_objects(yaml: &mut Mapping, function: &Function) {
    let frame = &function.header.frame;
    for (key, is_fixed) in [("fixedStack", true), ("stack", false)] {
        let indices = frame.indices().filter(|&index| index.is_fixed() == is_fixed && !frame[index].is_dead);
        yaml.rows(key, indices, |row, index| stack_object(row, function, index));
    }
    yaml.rows("entry_values", &function.header.entry_values, |row, (reg, variable)| {
        row.always("entry-value-register", register(*reg));
        debug_variable(row, function, variable);
    });
}

fn stack_object(row: &mut Mapping, function: &Function, index: FrameIndex) {
    let object = &function.header.frame[index];
    row.always("id", function.header.frame.printed_number(index));
    if !index.is_fixed() {
        row.plain("name", function.text(object.name));
    }
    row.field("type", name_of(object.kind, &StackObjectKind::NAMES), "default");
    row.plain("offset", object.offset);
    if index.is_fixed() {
        row.plain("size", object.size);
    } else if object.kind != StackObjectKind::VariableSized {
        row.always("size", object.size);
    }
    row.always("alignment", object.align);
    row.field("stack-id", name_of(object.stack_id, &StackId::NAMES), "default");
    if index.is_fixed() && object.kind != StackObjectKind::SpillSlot {
        row.plain("isImmutable", function.header.frame.is_immutable(index));
        row.plain("isAliased", object.is_aliased);
    }
    row.plain("callee-saved-register", optional_register(object.callee_saved));
    row.field("callee-saved-restored", !object.skips_restore, true);
    if let Some(offset) = object.local_offset {
        row.always("local-offset", offset);
    }
    debug_variable(row, function, &object.debug);
}

fn debug_variable(row: &mut Mapping, function: &Function, variable: &DebugVariable) {
    row.plain("debug-info-variable", function.text(variable.variable));
    row.plain("debug-info-expression", function.text(variable.expression));
    row.plain("debug-info-location", function.text(variable.location));
}

fn tables(yaml: &mut Mapping, function: &Function) {
    yaml.rows("callSites", [(); 0], |_, _| {});
    yaml.rows("debugValueSubstitutions", &function.header.debug_substitutions, |row, substitution| {
        row.always("srcinst", substitution.from.0);
        row.always("srcop", substitution.from.1);
        row.always("dstinst", substitution.to.0);
        row.always("dstop", substitution.to.1);
        row.always("subreg", substitution.subregister);
    });
    yaml.list("constants", function.header.constants.iter().enumerate(), |entry, (id, constant)| {
        entry.always("id", id);
        entry.always("value", function.text(constant.value));
        entry.always("alignment", constant.align);
        entry.plain("isTargetSpecific", false);
    });
}

fn jump_tables(yaml: &mut Mapping, function: &Function) {
    let jump_tables = &function.header.jump_tables;
    if jump_tables.tables.is_empty() {
        return;
    }
    yaml.block("jumpTable", |yaml| {
        yaml.always("kind", jump_tables.kind);
        yaml.list("entries", jump_tables.tables.iter().enumerate(), |entry, (id, blocks)| {
            entry.always("id", id);
            if !blocks.is_empty() || !entry.is_simplified() {
                entry.flow_list("blocks", blocks.iter().map(|block| format!("%bb.{}", block.index())));
            }
        });
    });
}

fn function_info(yaml: &mut Mapping, info: &FunctionInfo, frame: &Frame) {
    yaml.plain("explicitKernArgSize", info.explicit_kernarg_size);
    yaml.always("maxKernArgAlign", info.max_kernarg_align);
    yaml.plain("ldsSize", info.lds_size);
    yaml.plain("gdsSize", info.gds_size);
    yaml.field("dynLDSAlign", info.dynamic_lds_align, 1);
    yaml.plain("isEntryFunction", info.is_entry_function);
    yaml.plain("isChainFunction", false);
    yaml.plain("noSignedZerosFPMath", info.no_signed_zeros);
    yaml.plain("memoryBound", info.memory_bound);
    yaml.plain("waveLimiter", info.wave_limiter);
    yaml.plain("hasSpilledSGPRs", info.has_spilled_sgprs);
    yaml.plain("hasSpilledVGPRs", info.has_spilled_vgprs);
    yaml.plain("numWaveDispatchSGPRs", info.wave_dispatch_sgprs);
    yaml.plain("numWaveDispatchVGPRs", info.wave_dispatch_vgprs);
    yaml.field("scratchRSrcReg", &*optional_register(info.scratch_resource), "$private_rsrc_reg");
    yaml.field("frameOffsetReg", &*optional_register(info.frame_offset), "$fp_reg");
    yaml.field("stackPtrOffsetReg", &*optional_register(info.stack_pointer), "$sp_reg");
    yaml.plain("bytesInStackArgArea", info.bytes_in_stack_argument_area);
    yaml.field("returnsVoid", info.returns_void, true);
    if info.arguments.iter().any(Option::is_some) {
        yaml.block("argumentInfo", |yaml| arguments(yaml, info));
    }
    yaml.plain("psInputAddr", info.ps_input_address);
    yaml.plain("psInputEnable", info.ps_input_enable);
    yaml.field("maxMemoryClusterDWords", info.max_memory_cluster_dwords, 8);
    if !yaml.is_simplified() || info.mode.contains(&false) {
        yaml.block("mode", |yaml| MODE_KEYS.iter().zip(info.mode).for_each(|(key, on)| yaml.field(key, on, true)));
    }
    yaml.plain("highBitsOf32BitAddress", info.high_bits_of_32bit_address);
    yaml.plain("occupancy", info.occupancy);
    set_aside_registers(yaml, info, frame);
    yaml.plain("hasInitWholeWave", info.has_init_whole_wave);
    yaml.plain("dynamicVGPRBlockSize", info.dynamic_vgpr_block_size);
    // llc does not read this one back.
    yaml.plain("scratchReservedForDynamicVGPRs", 0);
    yaml.plain("numKernargPreloadSGPRs", info.kernarg_preload_sgprs);
    yaml.plain("isWholeWaveFunction", info.is_whole_wave_function);
}

fn set_aside_registers(yaml: &mut Mapping, info: &FunctionInfo, frame: &Frame) {
    yaml.scalars("spillPhysVGPRs", info.spill_vgprs.iter().copied().map(register));
    yaml.scalars("wwmReservedRegs", info.wwm_reserved.iter().copied().map(register));
    if let Some(index) = info.scavenge_slot.filter(|&index| !frame[index].is_dead) {
        let stack = if index.is_fixed() { "fixed-stack" } else { "stack" };
        yaml.always("scavengeFI", format!("%{stack}.{}", frame.printed_number(index)));
    }
    yaml.plain("vgprForAGPRCopy", optional_register(info.vgpr_for_agpr_copy));
    yaml.plain("sgprForEXECCopy", optional_register(info.sgpr_for_exec_copy));
    yaml.plain("longBranchReservedReg", optional_register(info.long_branch_register));
}

fn arguments(yaml: &mut Mapping, info: &FunctionInfo) {
    for (key, argument) in SPECIAL_ARGUMENTS.iter().zip(&info.arguments) {
        let Some(argument) = argument else { continue };
        yaml.flow(key, |row| {
            match argument.place {
                ArgumentPlace::Register(reg) => row.always("reg", register(reg)),
                ArgumentPlace::Stack(offset) => row.always("offset", offset),
            }
            argument.mask.into_iter().for_each(|mask| row.always("mask", mask));
        });
    }
}

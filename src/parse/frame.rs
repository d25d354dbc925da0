//! `frameInfo`, `fixedStack`, `stack` and `entry_values`.

use super::cursor::{Cursor, Parsed, fail};
use super::header::id;
use super::ir::IrValue;
use super::reader::Reader;
use super::yaml::{Fields, FromNode, Node};
use crate::mir::{DebugVariable, Frame, FrameIndex, SavePoint, StackId, StackObject, StackObjectKind, Text};

impl<'a> Reader<'a> {
    pub(super) fn frame(&mut self, fields: &mut Fields) {
        fields.mappings("fixedStack", |entry| self.stack_object(entry, true));
        fields.mappings("stack", |entry| self.stack_object(entry, false));
        fields.mapping("frameInfo", |info| self.frame_info(info));
        self.function.header.entry_values = fields.mappings("entry_values", |entry| {
            let register = entry.require("entry-value-register", |node| self.physical_in(node));
            let variable = self.debug_variable(entry);
            Some((register?, variable))
        });
    }

    fn frame_info(&mut self, fields: &mut Fields) {
        let objects = std::mem::take(&mut self.function.header.frame);
        let saves_registers = objects.indices().any(|index| objects[index].callee_saved.is_some());
        let stated_align = self.function.ir().attributes.number("alignstack").filter(|align| align.is_power_of_two());
        self.function.header.frame = Frame {
            is_frame_address_taken: fields.get("isFrameAddressTaken"),
            is_return_address_taken: fields.get("isReturnAddressTaken"),
            has_stack_map: fields.get("hasStackMap"),
            has_patch_point: fields.get("hasPatchPoint"),
            stack_size: fields.get("stackSize"),
            offset_adjustment: fields.get("offsetAdjustment"),
            max_align_log2: objects.max_align_log2.max(fields.alignment("maxAlignment").trailing_zeros() as u8),
            adjusts_stack: fields.get("adjustsStack"),
            has_calls: fields.get("hasCalls"),
            ..objects
        };
        let mut slot = |key| fields.read(key, |node| self.within(node, |reader, at| reader.stack_reference(at)));
        let (stack_protector, function_context) = (slot("stackProtector"), slot("functionContext"));
        self.function.header.frame = Frame {
            stack_protector,
            function_context,
            max_call_frame_size: fields.optional("maxCallFrameSize").filter(|&size| size != u32::MAX),
            code_view_callee_saved_bytes: fields.get("cvBytesOfCalleeSavedRegisters"),
            has_opaque_sp_adjustment: fields.get("hasOpaqueSPAdjustment"),
            has_va_start: fields.get("hasVAStart"),
            has_must_tail_in_var_arg_function: fields.get("hasMustTailInVarArgFunc"),
            has_tail_call: fields.get("hasTailCall"),
            is_callee_saved_info_valid: fields.get::<bool>("isCalleeSavedInfoValid") || saves_registers,
            local_frame_size: fields.get("localFrameSize"),
            save_points: fields.mappings("savePoint", |entry| self.save_point(entry)),
            restore_points: fields.mappings("restorePoint", |entry| self.save_point(entry)),
            ..std::mem::take(&mut self.function.header.frame)
        };
        self.function.header.frame.raise_max_align(stated_align.unwrap_or(1).into());
    }

    fn save_point(&mut self, entry: &mut Fields) -> Option<SavePoint> {
        let block = entry.require("point", |node| self.within(node, |reader, at| reader.block_reference(at)));
        let registers = entry.scalars("registers", |node| self.physical_in(node)).unwrap_or_default();
        Some(SavePoint { block: block?, registers })
    }

    fn stack_object(&mut self, entry: &mut Fields, is_fixed: bool) -> Option<()> {
        let id = id(entry);
        let name = if is_fixed { None } else { entry.read("name", |node| self.alloca_name(node)) };
        let kinds = &StackObjectKind::NAMES[..if is_fixed { 2 } else { 3 }];
        let kind = entry.read("type", |node| node.one_of("kind of stack object", kinds)).unwrap_or_default();
        let mut object = StackObject {
            name: name.unwrap_or_default(),
            kind,
            offset: entry.get("offset"),
            size: match kind {
                StackObjectKind::VariableSized => 0,
                _ if is_fixed => entry.get("size"),
                _ => entry.require("size", u64::from_node).unwrap_or(0),
            },
            align: entry.alignment("alignment"),
            stack_id: entry.read("stack-id", |node| node.one_of("stack", &StackId::NAMES)).unwrap_or_default(),
            is_aliased: kind != StackObjectKind::SpillSlot,
            ..StackObject::default()
        };
        if is_fixed && kind != StackObjectKind::SpillSlot {
            (object.is_immutable, object.is_aliased) = (entry.get("isImmutable"), entry.get("isAliased"));
        }
        object.callee_saved = entry.read("callee-saved-register", |node| self.physical_in(node));
        object.skips_restore = entry.optional("callee-saved-restored") == Some(false) && object.callee_saved.is_some();
        object.local_offset = if is_fixed { None } else { entry.optional("local-offset") };
        object.debug = self.debug_variable(entry);
        let ((number, span), frame) = (id?, &mut self.function.header.frame);
        entry.check(if is_fixed {
            frame.raise_max_align(if object.stack_id == StackId::Default { object.align } else { 1 });
            frame.fixed_objects.push(object);
            self.fixed_stack.define(number, span, FrameIndex(-(frame.fixed_objects.len() as i32)))
        } else {
            self.stack.define(number, span, frame.add_object(object))
        })
    }

    fn alloca_name(&mut self, node: &Node) -> Parsed<Text> {
        let name = node.text()?;
        match self.ir_body().value(name) {
            Some(IrValue::Instruction(text)) if text.starts_with("alloca") => Ok(self.keep(name, node.span)),
            _ => node.expected("the name of an `alloca` in the function's IR"),
        }
    }

    fn debug_variable(&mut self, entry: &mut Fields) -> DebugVariable {
        let [variable, expression, location] = ["debug-info-variable", "debug-info-expression", "debug-info-location"]
            .map(|key| entry.read(key, |node| self.within(node, Self::metadata_text)).unwrap_or_default());
        DebugVariable { variable, expression, location }
    }

    /// `%stack.N`, with or without its name, or `%fixed-stack.N`.
    pub(super) fn stack_reference(&self, cursor: &mut Cursor) -> Parsed<FrameIndex> {
        if cursor.sees("%fixed-stack.") {
            return self.fixed_stack.reference(cursor);
        }
        let index = self.stack.reference(cursor)?;
        if cursor.eat(b'.') {
            let (name, actual) = (cursor.name(), self.function.text(self.function.header.frame[index].name));
            if name.text != actual && !name.text.is_empty() {
                return fail(name.span(), format!("this stack object is not named `{}`", name.text));
            }
        }
        Ok(index)
    }
}

//! The stack frame: `frameInfo`, `fixedStack` and `stack`.

use super::{BlockId, Text};
use crate::target::PhysReg;

/// A stack object. Fixed objects count down from -1, the others up from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameIndex(pub i32);

impl FrameIndex {
    pub fn is_fixed(self) -> bool {
        self.0 < 0
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StackObjectKind {
    #[default]
    Default,
    SpillSlot,
    VariableSized,
}

impl StackObjectKind {
    pub const NAMES: [(StackObjectKind, &'static str); 3] = [
        (StackObjectKind::Default, "default"),
        (StackObjectKind::SpillSlot, "spill-slot"),
        (StackObjectKind::VariableSized, "variable-sized"),
    ];
}

/// Which stack an object is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StackId {
    #[default]
    Default,
    SgprSpill,
    NoAlloc,
}

impl StackId {
    pub const NAMES: [(StackId, &'static str); 3] =
        [(StackId::Default, "default"), (StackId::SgprSpill, "sgpr-spill"), (StackId::NoAlloc, "noalloc")];
}

/// A source variable, as the printed text of its three metadata nodes. All are empty if there is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DebugVariable {
    pub variable: Text,
    pub expression: Text,
    pub location: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StackObject {
    /// The name of its `alloca`, if it has one.
    pub name: Text,
    pub kind: StackObjectKind,
    pub offset: i64,
    pub size: u64,
    pub align: u64,
    pub stack_id: StackId,
    pub is_immutable: bool,
    /// Whether an IR value may point to it.
    pub is_aliased: bool,
    /// A dead object keeps its number but is not printed.
    pub is_dead: bool,
    pub callee_saved: Option<PhysReg>,
    /// Whether the epilog leaves `callee_saved` in its slot.
    pub skips_restore: bool,
    pub local_offset: Option<i64>,
    pub debug: DebugVariable,
}

/// A block where shrink-wrapping saves or restores registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SavePoint {
    pub block: BlockId,
    pub registers: Vec<PhysReg>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    pub is_frame_address_taken: bool,
    pub is_return_address_taken: bool,
    pub has_stack_map: bool,
    pub has_patch_point: bool,
    pub stack_size: u64,
    pub offset_adjustment: i32,
    /// The largest alignment is 2 to this power.
    pub max_align_log2: u8,
    pub adjusts_stack: bool,
    pub has_calls: bool,
    pub stack_protector: Option<FrameIndex>,
    pub function_context: Option<FrameIndex>,
    pub max_call_frame_size: Option<u32>,
    pub code_view_callee_saved_bytes: u32,
    pub has_opaque_sp_adjustment: bool,
    pub has_va_start: bool,
    pub has_must_tail_in_var_arg_function: bool,
    pub has_tail_call: bool,
    pub is_callee_saved_info_valid: bool,
    pub local_frame_size: u32,
    pub save_points: Vec<SavePoint>,
    pub restore_points: Vec<SavePoint>,
    /// Element `n` has the index `-1 - n`.
    pub fixed_objects: Vec<StackObject>,
    pub objects: Vec<StackObject>,
}

impl Frame {
    /// The alignment of the stack pointer at a call.
    pub const STACK_ALIGN: u64 = 16;

    pub fn max_align(&self) -> u64 {
        1 << self.max_align_log2
    }

    pub fn raise_max_align(&mut self, align: u64) {
        self.max_align_log2 = self.max_align_log2.max(align.trailing_zeros() as u8);
    }

    pub fn add_object(&mut self, object: StackObject) -> FrameIndex {
        if object.stack_id == StackId::Default {
            self.raise_max_align(object.align);
        }
        self.objects.push(object);
        FrameIndex(self.objects.len() as i32 - 1)
    }

    pub fn add_spill_slot(&mut self, size: u64, align: u64) -> FrameIndex {
        self.add_object(StackObject { kind: StackObjectKind::SpillSlot, size, align, ..StackObject::default() })
    }

    pub fn is_spill_slot(&self, index: FrameIndex) -> bool {
        self[index].kind == StackObjectKind::SpillSlot
    }

    /// Whether nothing in the function can change the object. A tail call may overwrite incoming arguments.
    pub fn is_immutable(&self, index: FrameIndex) -> bool {
        !self.has_tail_call && self[index].is_immutable
    }

    pub fn has_variable_sized_objects(&self) -> bool {
        self.objects.iter().any(|object| object.kind == StackObjectKind::VariableSized)
    }

    /// Every index in ascending order, dead objects included.
    pub fn indices(&self) -> impl Iterator<Item = FrameIndex> + use<> {
        (-(self.fixed_objects.len() as i32)..self.objects.len() as i32).map(FrameIndex)
    }

    /// The `N` of `%stack.N` or `%fixed-stack.N`.
    pub fn printed_number(&self, index: FrameIndex) -> u32 {
        (if index.is_fixed() { index.0 + self.fixed_objects.len() as i32 } else { index.0 }) as u32
    }
}

impl std::ops::Index<FrameIndex> for Frame {
    type Output = StackObject;

    fn index(&self, index: FrameIndex) -> &StackObject {
        if index.is_fixed() { &self.fixed_objects[!index.0 as usize] } else { &self.objects[index.0 as usize] }
    }
}

impl std::ops::IndexMut<FrameIndex> for Frame {
    fn index_mut(&mut self, index: FrameIndex) -> &mut StackObject {
        if index.is_fixed() { &mut self.fixed_objects[!index.0 as usize] } else { &mut self.objects[index.0 as usize] }
    }
}

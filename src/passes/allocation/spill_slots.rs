//! Where the slots that the allocator spilled to hold a value.

use crate::analysis::{LiveRange, Segment, Slot, ValueId};
use crate::mir::{FrameIndex, Function};
use crate::target::RegClass;
use std::collections::BTreeMap;

pub struct SpillSlot {
    /// That of the register that it was made for.
    pub class: RegClass,
    /// It has one value.
    pub range: LiveRange,
}

impl SpillSlot {
    /// Makes the slot live in these segments, whatever their values.
    pub fn cover(&mut self, segments: impl IntoIterator<Item = Segment>) {
        self.range.add_segments(segments.into_iter().map(|segment| Segment { value: ValueId::new(0), ..segment }));
        if self.range.defs.is_empty() {
            self.range.defs.extend(self.range.start().map(Some::<Slot>));
        }
    }
}

/// The ranges are in the slots of the liveness that the allocator kept.
#[derive(Default)]
pub struct SpillSlots(pub BTreeMap<FrameIndex, SpillSlot>);

impl SpillSlots {
    /// Adds a stack object for a register of `class`. It is live nowhere yet.
    pub fn create(&mut self, function: &mut Function, class: RegClass) -> FrameIndex {
        let slot = function.header.frame.add_spill_slot(class.spill_bytes().into(), class.spill_alignment().into());
        self.0.insert(slot, SpillSlot { class, range: LiveRange::default() });
        slot
    }
}

impl std::ops::Index<FrameIndex> for SpillSlots {
    type Output = SpillSlot;
    fn index(&self, slot: FrameIndex) -> &SpillSlot {
        &self.0[&slot]
    }
}

impl std::ops::IndexMut<FrameIndex> for SpillSlots {
    fn index_mut(&mut self, slot: FrameIndex) -> &mut SpillSlot {
        self.0.get_mut(&slot).expect("the allocator made the slot")
    }
}

//! The registers whose values a function must hand back to its caller.

use super::{CallingConvention, Function, StackObject};
use crate::target::{CalleeSaved, Feature, PhysReg};

impl Function {
    /// The header's list, or else that of the calling convention.
    pub fn callee_saved_registers(&self) -> &[PhysReg] {
        use CallingConvention::*;
        if let Some(listed) = &self.header.callee_saved_registers {
            return listed;
        }
        let list = match (self.header.calling_convention, self.subtarget.has(Feature::GFX90A_INSTS)) {
            (C | Fast | Cold, false) => CalleeSaved::PLAIN,
            (C | Fast | Cold, true) => CalleeSaved::PLAIN_GFX90A,
            (Gfx | GfxWholeWave, false) => CalleeSaved::GRAPHICS,
            (Gfx | GfxWholeWave, true) => CalleeSaved::GRAPHICS_GFX90A,
            (ChainPreserve, _) => CalleeSaved::CHAIN_PRESERVE,
            _ => return &[],
        };
        list.registers()
    }

    /// The stack objects that the prolog saves registers in.
    pub fn saved_register_slots(&self) -> impl Iterator<Item = &StackObject> + Clone {
        let frame = &self.header.frame;
        let objects = frame.fixed_objects.iter().chain(&frame.objects).take_while(|_| frame.is_callee_saved_info_valid);
        objects.filter(|object| object.callee_saved.is_some())
    }

    /// The callee-saved registers that the prolog leaves where they are. None until it is known what it saves.
    pub fn pristine_registers(&self) -> impl Iterator<Item = PhysReg> {
        let saved: Vec<_> = self.saved_register_slots().filter_map(|slot| slot.callee_saved).collect();
        let all = if self.header.frame.is_callee_saved_info_valid { self.callee_saved_registers() } else { &[] };
        all.iter().copied().filter(move |&reg| !saved.iter().any(|saved| saved.contains(reg)))
    }
}

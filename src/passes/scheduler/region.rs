//! The stretches of a block within which instructions may change places.

use crate::analysis::{Slot, Slots};
use crate::mir::{BlockId, Function, Inst, InstId, Place};
use crate::target::{Opcode, PhysReg};

/// What lies between two instructions that never move, or the ends of the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub block: BlockId,
    pub above: Option<InstId>,
    pub below: Option<InstId>,
}

fn is_boundary(inst: Inst) -> bool {
    match inst.opcode() {
        Opcode::SCHED_BARRIER => inst.imm(0) == Some(0),
        Opcode::INLINEASM_BR | Opcode::FAKE_USE | Opcode::S_SETPRIO | Opcode::S_SETPRIO_INC_WG => true,
        Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32 => true,
        Opcode::S_SET_GPR_IDX_ON | Opcode::S_SET_GPR_IDX_MODE | Opcode::S_SET_GPR_IDX_OFF => true,
        _ => {
            let is_pinned = inst.is_terminator() || inst.is_call() || inst.is_position() || inst.is_phi();
            is_pinned || inst.bundle().any(|member| member.modifies(PhysReg::EXEC))
        }
    }
}

impl Region {
    /// Those that have an instruction, block by block, and within a block from the bottom up.
    pub fn all(function: &Function) -> Vec<Region> {
        let mut regions = Vec::new();
        for block in function.blocks() {
            let (mut below, mut has_work) = (None, false);
            for inst in function.bundles(block).rev() {
                if is_boundary(inst) {
                    regions.extend(has_work.then_some(Region { block, above: Some(inst.id), below }));
                    (below, has_work) = (Some(inst.id), false);
                } else {
                    has_work |= !inst.is_debug_or_probe();
                }
            }
            regions.extend(has_work.then_some(Region { block, above: None, below }));
        }
        regions
    }

    pub fn start(self, function: &Function) -> Place {
        self.above.map_or_else(|| function.start_of(self.block), |above| function.after(above))
    }

    pub fn end(self) -> Place {
        self.below.map_or(Place::End(self.block), Place::Before)
    }

    /// In order, with debug instructions. A bundle is given by its first instruction.
    pub fn insts(self, function: &Function) -> impl Iterator<Item = Inst<'_>> {
        let first = if let Place::Before(first) = self.start(function) { Some(function.inst(first)) } else { None };
        let rest_of_block = std::iter::successors(first, |inst| inst.next());
        rest_of_block.take_while(move |inst| Some(inst.id) != self.below).filter(|inst| !inst.is_inside_bundle())
    }

    /// A moment at which just what enters the region is live, whatever the order within it.
    pub fn entry_slot(self, slots: &Slots) -> Slot {
        self.above.map_or(slots.start(self.block), |above| slots.of(above)).dead()
    }

    /// The same for what is live after the region and the instruction below it.
    pub fn exit_slot(self, slots: &Slots) -> Slot {
        self.below.map_or_else(|| slots.previous_moment(slots.end(self.block)), |below| slots.of(below).dead())
    }
}

//! What an allocator leaves for later passes: who has which register, who is in the way of whom, and the stack slots.
//!
//! An [`Allocation`] waits in the [`Context`] until a rewriter uses it up. [`SpillSlots`] wait until they are coloured.

mod assignment;
mod matrix;
mod occupants;
mod order;
mod spill_slots;

pub use assignment::Assignment;
pub use matrix::Matrix;
pub use occupants::{Occupant, Occupants, gallop};
pub use order::{Orders, STRESS};
pub use spill_slots::{SpillSlot, SpillSlots};

use super::Context;
use crate::analysis::{LiveInterval, Liveness};
use crate::mir::{Function, VirtReg};
use crate::target::PhysReg;

/// Forgets what describes code that has since changed.
pub fn discard(context: &mut Context) {
    context.handover.take::<Allocation>();
    context.handover.take::<SpillSlots>();
}

/// The state of one round of allocation.
pub struct Allocation {
    pub assignment: Assignment,
    pub matrix: Matrix,
}

impl Allocation {
    /// What an earlier pass of this round left, or else an empty one. Hand it back with `context.handover.put`.
    pub fn take(context: &mut Context, function: &Function, liveness: &Liveness) -> Allocation {
        let fresh = || Allocation { assignment: Assignment::default(), matrix: Matrix::new(function, liveness) };
        context.handover.take().unwrap_or_else(fresh)
    }

    /// `interval` is that of `reg`, and should stay as it is until the register is unassigned.
    pub fn assign(&mut self, reg: VirtReg, interval: &LiveInterval, physical: PhysReg) {
        self.assignment.set_physical(reg, Some(physical));
        self.matrix.insert(reg, interval, physical);
    }

    /// Returns the register that it had.
    pub fn unassign(&mut self, reg: VirtReg, interval: &LiveInterval) -> Option<PhysReg> {
        let physical = self.assignment.physical(reg)?;
        self.assignment.set_physical(reg, None);
        self.matrix.remove(reg, interval, physical);
        Some(physical)
    }

    /// Unassigns all of `regs`, then gives them `physicals` in turn, as far as those go.
    pub fn reassign(&mut self, liveness: &Liveness, regs: &[VirtReg], physicals: &[PhysReg]) {
        for &reg in regs {
            self.unassign(reg, &liveness.intervals[reg]);
        }
        regs.iter().zip(physicals).for_each(|(&reg, &physical)| self.assign(reg, &liveness.intervals[reg], physical));
    }
}

//! Where each virtual register lives, and which register it was split from.

use crate::mir::{FrameIndex, IdVec, Reg, VirtReg};
use crate::target::PhysReg;

#[derive(Clone, Copy, Default)]
struct Home {
    physical: Option<PhysReg>,
    split_from: Option<VirtReg>,
    slot: Option<FrameIndex>,
}

/// It grows with the function's registers by itself.
#[derive(Default)]
pub struct Assignment(IdVec<VirtReg, Home>);

impl Assignment {
    #[inline]
    pub fn physical(&self, reg: VirtReg) -> Option<PhysReg> {
        self.0.get(reg)?.physical
    }

    /// A physical register itself, or the one that a virtual register has.
    #[inline]
    pub fn resolve(&self, reg: Reg) -> Option<PhysReg> {
        reg.virt().map_or(reg.phys(), |reg| self.physical(reg))
    }

    /// Leaves the matrix alone; see [`Allocation::assign`](super::Allocation::assign).
    pub fn set_physical(&mut self, reg: VirtReg, physical: Option<PhysReg>) {
        self.0.grown_to(reg).physical = physical;
    }

    /// The register that this round began with, or `reg` if that was not split from another.
    #[inline]
    pub fn original(&self, reg: VirtReg) -> VirtReg {
        self.split_from(reg).unwrap_or(reg)
    }

    #[inline]
    pub fn split_from(&self, reg: VirtReg) -> Option<VirtReg> {
        self.0.get(reg)?.split_from
    }

    pub fn set_original(&mut self, reg: VirtReg, original: VirtReg) {
        self.0.grown_to(reg).split_from = Some(original);
    }

    /// Parts `reg` from the other pieces of its original, so that it shares nothing with them.
    pub fn make_original(&mut self, reg: VirtReg) {
        self.0.grown_to(reg).split_from = None;
    }

    pub fn slot(&self, reg: VirtReg) -> Option<FrameIndex> {
        self.0.get(reg)?.slot
    }

    pub fn set_slot(&mut self, reg: VirtReg, slot: FrameIndex) {
        self.0.grown_to(reg).slot = Some(slot);
    }
}

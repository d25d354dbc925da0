//! Bundles whose header says what the members read and write.

use super::Expansion;
use crate::mir::{InstId, NewInst, Place, Reg, RegFlags, RegOperand};
use crate::target::{Opcode, UnitSet};
use smallvec::SmallVec;

impl Expansion<'_> {
    /// Joins neighbouring instructions, whose registers are physical, under a new header.
    pub(super) fn bundle(&mut self, members: &[InstId]) {
        let (mut defs, mut uses) = (SmallVec::<[RegOperand; 8]>::new(), SmallVec::<[RegOperand; 8]>::new());
        let mut written = UnitSet::EMPTY;
        for &member in members {
            let is_internal = |read: RegOperand| read.reg.phys().is_some_and(|reg| written.covers(reg));
            self.function.set_flags_where(member, RegFlags::INTERNAL, true, |read| read.is_use() && is_internal(read));
            let view = self.function.inst(member);
            for read in view.uses().filter(|read| read.reg != Reg::NONE && !read.has(RegFlags::INTERNAL)) {
                match uses.iter_mut().find(|known| known.reg == read.reg) {
                    Some(known) => known.flags |= read.flags & RegFlags::KILL,
                    None => uses.push(RegOperand::new(read.reg, read.flags & (RegFlags::KILL | RegFlags::UNDEF))),
                }
            }
            for reg in view.defs().filter_map(|def| def.reg.phys()) {
                written.insert_reg(reg);
                defs.extend(defs.iter().all(|known| known.reg != reg).then(|| RegOperand::def(reg)));
            }
        }
        let header = NewInst::new(Opcode::BUNDLE).origin(self.view().origin());
        let header = defs.into_iter().chain(uses).map(RegOperand::implicit).fold(header, NewInst::operand);
        self.function.insert(Place::Before(members[0]), header);
        members.iter().for_each(|&member| self.function.set_bundled_with_previous(member, true));
    }
}

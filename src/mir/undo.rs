//! Wiping out the traces that a change leaves even after it is reversed.

use super::{Function, InstId, Operand};

impl Function {
    /// Forgets the virtual registers from number `count` on. No operand may name one.
    pub fn truncate_virt_regs(&mut self, count: usize) {
        self.virt_regs.truncate(count);
        self.virtual_heads.truncate(count);
    }

    /// Puts a register's list into an order that it once had. `order` has each operand's instruction and index.
    pub fn reorder_mentions(&mut self, order: &[(InstId, usize)]) {
        let places: Vec<_> =
            order.iter().map(|&(inst, index)| self.insts[inst].operands.start + index as u32).collect();
        let is_def = |&place: &u32| matches!(self.operands[place as usize], Operand::Reg(operand) if operand.is_def());
        let (defs, uses) = places.split_at(places.partition_point(is_def));
        for &place in defs.iter().rev().chain(uses) {
            self.unlink(place);
            self.link(place);
        }
    }
}

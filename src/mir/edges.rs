//! Putting a new block on an edge.

use super::{BlockEnd, BlockId, Branch, Function, NewInst, OPPOSITE_BRANCHES, Operand, Origin, Place, Probability};
use crate::target::Opcode;

impl Function {
    /// Adds an empty block after `from` that the edge to `to` passes through. `None` if no branch can be made to do so.
    pub fn split_edge(&mut self, from: BlockId, to: BlockId) -> Option<BlockId> {
        let end = self.block_end(from)?;
        let branches_twice =
            end.conditional.zip(end.unconditional).is_some_and(|(first, second)| first.target == second.target);
        if branches_twice || self.block(to).is_landing_pad || self.block(to).is_asm_branch_target {
            return None;
        }
        let next = self.block(from).next_in_layout();
        let origin = self.branch_origin(end);
        let middle = self.add_block(Some(from));
        self.block_mut(middle).live_ins = self.block(to).live_ins.clone();
        self.redirect_edge(from, to, middle);
        self.add_edge(middle, to, Probability::CERTAIN);
        if next != Some(to) {
            self.add_jump(middle, to, origin);
        }
        // The edge is now taken by falling through, and any other by a branch.
        let otherwise = end.unconditional.map(|jump| jump.target).or(next).filter(|&target| target != to);
        if let Some(jump) = end.unconditional {
            self.remove(jump.inst);
        }
        match (end.conditional, otherwise) {
            (Some(branch), Some(other)) if branch.target == to => self.reverse_branch(branch, other),
            (Some(branch), None) if branch.target == to => self.remove(branch.inst),
            _ => {}
        }
        self.rename_phi_source(to, from, middle);
        Some(middle)
    }

    fn branch_origin(&self, end: BlockEnd) -> Origin {
        end.conditional.or(end.unconditional).map(|branch| self.inst(branch.inst).origin()).unwrap_or_default()
    }

    fn add_jump(&mut self, block: BlockId, target: BlockId, origin: Origin) {
        self.insert(Place::End(block), NewInst::new(Opcode::S_BRANCH).operand(Operand::Block(target)).origin(origin));
    }

    fn reverse_branch(&mut self, branch: Branch, target: BlockId) {
        let opcode = self.inst(branch.inst).opcode();
        let opposite = OPPOSITE_BRANCHES.iter().find(|pair| pair.0 == opcode).map_or(opcode, |pair| pair.1);
        self.set_opcode(branch.inst, opposite);
        self.set_operand(branch.inst, 0, Operand::Block(target));
    }

    fn rename_phi_source(&mut self, block: BlockId, old: BlockId, new: BlockId) {
        let phis: Vec<_> = self.insts(block).take_while(|inst| inst.is_phi()).map(|inst| inst.id).collect();
        for phi in phis {
            while let Some(index) = self.inst(phi).operands().iter().position(|&operand| operand == Operand::Block(old))
            {
                self.set_operand(phi, index, Operand::Block(new));
            }
        }
    }
}

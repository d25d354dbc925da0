//! How a block ends, as far as its branches tell.

use super::{BlockId, Function, Inst, InstId};
use crate::target::Opcode;

/// A branch instruction and its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    pub inst: InstId,
    pub target: BlockId,
}

/// The plain branches that end a block. Without `unconditional`, control can fall into the next block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockEnd {
    pub conditional: Option<Branch>,
    pub unconditional: Option<Branch>,
}

/// Each conditional branch, and the one that is taken when it is not.
pub const OPPOSITE_BRANCHES: [(Opcode, Opcode); 6] = [
    (Opcode::S_CBRANCH_SCC0, Opcode::S_CBRANCH_SCC1),
    (Opcode::S_CBRANCH_SCC1, Opcode::S_CBRANCH_SCC0),
    (Opcode::S_CBRANCH_VCCZ, Opcode::S_CBRANCH_VCCNZ),
    (Opcode::S_CBRANCH_VCCNZ, Opcode::S_CBRANCH_VCCZ),
    (Opcode::S_CBRANCH_EXECZ, Opcode::S_CBRANCH_EXECNZ),
    (Opcode::S_CBRANCH_EXECNZ, Opcode::S_CBRANCH_EXECZ),
];

impl Function {
    /// `None` if the block ends in a return, an indirect branch or structured control flow.
    pub fn block_end(&self, block: BlockId) -> Option<BlockEnd> {
        let Some(first) = self.first_terminator(block) else { return Some(BlockEnd::default()) };
        let mut rest = std::iter::once(first).chain(first.later()).filter(|inst| !inst.is_inside_bundle());
        let decides = |inst: &Inst| {
            use Opcode as O;
            let is_structured = matches!(
                inst.opcode(),
                O::SI_IF | O::SI_ELSE | O::SI_KILL_I1_TERMINATOR | O::SI_KILL_F32_COND_IMM_TERMINATOR
            );
            is_structured || inst.is_branch() || inst.is_return()
        };
        let branch = |inst: Inst| Some(Branch { inst: inst.id, target: inst.operands().first()?.as_block()? });
        let (mut end, mut next) = (BlockEnd::default(), rest.find(decides));
        if let Some(inst) = next.filter(|inst| OPPOSITE_BRANCHES.iter().any(|pair| pair.0 == inst.opcode())) {
            end.conditional = Some(branch(inst)?);
            next = rest.next();
        }
        if let Some(inst) = next {
            end.unconditional = Some(branch(inst).filter(|_| inst.opcode() == Opcode::S_BRANCH)?);
        }
        Some(end)
    }
}

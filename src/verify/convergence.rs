//! Convergence control tokens: where they are made, and what may use them.

use super::{Checked, Mistakes, require};
use crate::mir::{Function, Inst, InstFlags};
use crate::target::Opcode;

/// Once it has a physical register, a token can no longer be told from other values.
pub(super) fn makes_token(inst: Inst) -> bool {
    matches!(
        inst.opcode(),
        Opcode::CONVERGENCECTRL_ENTRY | Opcode::CONVERGENCECTRL_ANCHOR | Opcode::CONVERGENCECTRL_LOOP
    ) && !inst.defs().any(|token| token.reg.is_physical())
}

/// For a function that has tokens.
pub(super) fn check(function: &Function, mistakes: &mut Mistakes) {
    // Nor can a token be told from other values once the allocator has spilled or split it.
    let moves_token = |inst: Inst| {
        (inst.slot_store().is_some() || inst.flags().contains(InstFlags::LIVE_RANGE_SPLIT)) && token_count(inst) > 0
    };
    if function.all_insts().any(moves_token) {
        return;
    }
    for block in function.blocks() {
        let mut follows_convergent = false;
        for inst in function.insts(block) {
            mistakes.note(check_inst(inst, follows_convergent));
            follows_convergent |= inst.is_convergent();
        }
    }
}

fn token_count(inst: Inst) -> usize {
    let defs = inst.uses().filter_map(|operand| inst.function.sole_def(operand.reg.virt()?));
    defs.filter(|&def| makes_token(inst.function.inst(def))).count()
}

fn check_inst(inst: Inst, follows_convergent: bool) -> Checked {
    let (function, opcode, tokens) = (inst.function, inst.opcode(), token_count(inst));
    require!(tokens <= 1, inst, "an instruction can use only one convergence token");
    require!(tokens == 0 || inst.is_convergent(), inst, "only a convergent instruction can use a convergence token");
    if matches!(opcode, Opcode::CONVERGENCECTRL_ENTRY | Opcode::CONVERGENCECTRL_LOOP) {
        require!(!follows_convergent, inst, "{} must be the first convergent instruction of its block", opcode.name());
    }
    if opcode == Opcode::CONVERGENCECTRL_ENTRY {
        require!(Some(inst.block()) == function.entry(), inst, "CONVERGENCECTRL_ENTRY must be in the entry block");
    }
    if matches!(opcode, Opcode::CONVERGENCECTRL_ENTRY | Opcode::CONVERGENCECTRL_ANCHOR) {
        require!(tokens == 0, inst, "{} takes no convergence token", opcode.name());
    } else if inst.is_convergent() {
        require!(tokens == 1, inst, "in a function with convergence tokens, each convergent instruction needs one");
    }
    Ok(())
}

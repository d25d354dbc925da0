//! The order of a block's instructions, and whether its edges are those that its branches take.

use super::{Checked, require};
use crate::diagnostic::{Diagnostic, Span};
use crate::mir::{BlockId, Function, Inst, Properties};
use crate::target::Opcode;

pub(super) fn span(function: &Function, block: BlockId) -> Span {
    Some(function.block(block).span).filter(|span| span.len != 0).unwrap_or(function.header.span)
}

/// PHIs come first and terminators last.
#[derive(Default)]
pub(super) struct Order<'a> {
    is_past_phis: bool,
    first_terminator: Option<Inst<'a>>,
}

impl<'a> Order<'a> {
    #[inline]
    pub fn admit(&mut self, inst: Inst<'a>) -> Checked {
        require!(!(self.is_past_phis && inst.is_phi()), inst, "a PHI must come before all else in its block");
        self.is_past_phis = !inst.is_phi();
        if inst.is_terminator() {
            if inst.opcode() != Opcode::G_INVOKE_REGION_START {
                self.first_terminator.get_or_insert(inst);
            }
        } else if let Some(terminator) = self.first_terminator.take() {
            let mistake = Diagnostic::at(inst.span(), "only terminators can follow a terminator");
            return Err(mistake.with_label(terminator.span(), "the block's terminators begin here").into());
        }
        Ok(())
    }
}

pub(super) fn check_edges(function: &Function, block: BlockId) -> Checked {
    let (successors, next) = (function.block(block).successors(), function.block(block).next_in_layout());
    let at_label = |message: String| Err(Diagnostic::at(span(function, block), message).into());
    if let Some(twice) = repeated(successors) {
        return at_label(format!("`{}` is listed twice as a successor", function.label(twice)));
    }
    if successors.iter().filter(|&&successor| function.block(successor).is_landing_pad).count() > 1 {
        return at_label("a block can have only one landing pad among its successors".into());
    }
    let Some(end) = function.block_end(block) else { return Ok(()) };
    let branches = [end.conditional, end.unconditional].into_iter().flatten();
    for branch in branches.clone() {
        let (inst, is_listed) = (function.inst(branch.inst), successors.contains(&branch.target));
        require!(is_listed, inst[0], "`{}` is not among this block's `successors`", function.label(branch.target));
    }
    if let Some(last) = function.bundles(block).next_back() {
        let jumps = end.unconditional.is_some();
        require!(!jumps || last.is_barrier(), last, "this comes after an unconditional branch");
        require!(jumps || !last.is_barrier(), last, "control stops here, but this is no branch or return");
    }
    let falls_into = next.filter(|_| end.unconditional.is_none());
    if let (Some(branch), None) = (end.conditional, end.unconditional) {
        let inst = function.inst(branch.inst);
        require!(falls_into.is_some(), inst, "if this branch is not taken, control falls off the end of the function");
        if let Some(next) = falls_into.filter(|next| !successors.contains(next)) {
            let name = function.label(next);
            require!(false, inst, "control can fall into `{name}`, which is not among this block's `successors`");
        }
    }
    let is_reached = |successor: BlockId| {
        let is_special = function.block(successor).is_landing_pad || function.block(successor).is_asm_branch_target;
        is_special || Some(successor) == falls_into || branches.clone().any(|branch| branch.target == successor)
    };
    match successors.iter().find(|&&successor| !is_reached(successor)) {
        Some(&stray) => at_label(format!(
            "`{}` is a successor, but this block neither branches nor falls to it",
            function.label(stray)
        )),
        None => Ok(()),
    }
}

fn repeated(blocks: &[BlockId]) -> Option<BlockId> {
    match *blocks {
        [] | [_] => None,
        [first, second] => (first == second).then_some(first),
        _ => {
            let mut sorted = blocks.to_vec();
            sorted.sort_unstable();
            sorted.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
        }
    }
}

/// While there are PHIs, allocatable registers carry values into the function only.
pub(super) fn check_live_ins(function: &Function, block: BlockId) -> Checked {
    let (data, header) = (function.block(block), &function.header);
    let is_way_in = Some(block) == function.entry() || data.is_landing_pad || data.is_asm_branch_target;
    if is_way_in || header.has(Properties::NO_PHIS) || !header.has(Properties::TRACKS_LIVENESS) {
        return Ok(());
    }
    let Some(live) = data.live_ins.iter().find(|live| function.is_allocatable(live.reg)) else { return Ok(()) };
    let message = format!("`${}` cannot be live into this block while the function has PHIs", live.reg.name());
    let help = "copy it to a virtual register in the entry block";
    Err(Diagnostic::at(span(function, block), message).with_help(help).into())
}

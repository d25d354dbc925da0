//! Whether ADJCALLSTACKUP and ADJCALLSTACKDOWN pair up on every path.

use super::blocks::span;
use super::{Checked, require};
use crate::diagnostic::Diagnostic;
use crate::mir::{BlockId, Function, IdVec, Inst, Properties};
use crate::target::Opcode;

/// The size of the call frame that is open, if one is.
type OpenFrame = Option<i64>;

pub(super) fn check(function: &Function) -> Checked {
    let mut on_entry: IdVec<BlockId, Option<OpenFrame>> = IdVec::filled(function.block_count(), None);
    let mut pending: Vec<(BlockId, OpenFrame)> = function.entry().map(|entry| (entry, None)).into_iter().collect();
    while let Some((block, frame)) = pending.pop() {
        if let Some(known) = on_entry[block].replace(frame) {
            if known != frame {
                let message = format!("the paths into `{}` have different call frames open", function.label(block));
                return Err(Diagnostic::at(span(function, block), message).into());
            }
            continue;
        }
        let size = frame.unwrap_or(0);
        if stated_size(function, block) != size {
            let message =
                format!("a call frame of {size} bytes is open here, so this needs `(call-frame-size {size})`");
            return Err(Diagnostic::at(span(function, block), message).into());
        }
        let frame = function.bundles(block).try_fold(frame, step)?;
        if let Some(last) = function.bundles(block).next_back().filter(|last| last.is_return()) {
            require!(frame.is_none(), last, "this returns before ADJCALLSTACKDOWN has closed the call frame");
        }
        pending.extend(function.block(block).successors().iter().map(|&successor| (successor, frame)));
    }
    Ok(())
}

fn stated_size(function: &Function, block: BlockId) -> i64 {
    let mut attributes = function.text(function.block(block).attributes).split(", ");
    attributes.find_map(|attribute| attribute.strip_prefix("call-frame-size ")?.parse().ok()).unwrap_or(0)
}

fn step(frame: OpenFrame, inst: Inst) -> Result<OpenFrame, Box<Diagnostic>> {
    let opens = match inst.opcode() {
        Opcode::ADJCALLSTACKUP => true,
        Opcode::ADJCALLSTACKDOWN => false,
        _ => return Ok(frame),
    };
    let (header, size) = (&inst.function.header, inst.imm(0).unwrap_or(0));
    let is_declared = header.frame.adjusts_stack || header.has(Properties::SSA);
    require!(is_declared, inst, "a function with call frames needs `adjustsStack: true` in its `frameInfo`");
    if opens {
        require!(frame.is_none(), inst, "a call frame is already open here");
        return Ok(Some(size.wrapping_add(inst.imm(1).unwrap_or(0))));
    }
    require!(frame.is_some(), inst, "no ADJCALLSTACKUP has opened a call frame here");
    require!(frame == Some(size), inst[0], "the open call frame has {} bytes", frame.unwrap_or(0));
    Ok(None)
}

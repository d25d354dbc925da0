//! Copy propagation after allocation, one block at a time.

mod backward;
mod forward;
mod table;

use super::{Context, Journal, Pass};
use crate::diagnostic::Diagnostic;
use crate::mir::{Function, Inst, InstId, Properties, RegOperand};
use crate::target::PhysReg;
use table::Table;

pub const PASS: Pass = Pass {
    is_optimization: true,
    requires: Properties::NO_VREGS,
    ..Pass::new("machine-cp", "Propagates copies between physical registers, and removes those left unread", run)
};

fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let blocks: Vec<_> = function.blocks().filter(|&block| function.insts(block).any(Inst::is_copy)).collect();
    let mut propagator = Propagator { function, journal: &mut context.journal, table: Table::default() };
    let mut insts = Vec::new();
    for block in blocks {
        insts.clear();
        insts.extend(propagator.function.bundles(block).map(|inst| inst.id));
        propagator.rename_defs(&insts);
        insts.retain(|&inst| propagator.function.inst(inst).is_placed());
        propagator.forward_sources(block, &insts);
    }
    Ok(())
}

struct Propagator<'a> {
    function: &'a mut Function,
    journal: &'a mut Journal,
    table: Table,
}

impl Propagator<'_> {
    fn remove_copy(&mut self, copy: InstId, reason: &'static str) {
        self.journal.count("copies removed");
        self.journal.explain(self.function, copy, || format!("removed: {reason}"));
        self.function.remove(copy);
    }

    /// Makes debug instructions name `new`, or its matching part, for `old`.
    fn rename_debug_reads(&mut self, readers: &[InstId], old: PhysReg, new: PhysReg) {
        for &reader in readers {
            for index in 0..self.function.inst(reader).operands().len() {
                let reg = self.function.inst(reader).reg(index).and_then(|operand| operand.reg.phys());
                if let Some(reg) = reg.filter(|reg| reg.overlaps(old)) {
                    self.function.set_reg(reader, index, matching_part(old, reg, new).unwrap_or(new));
                }
            }
        }
    }
}

/// The destination and source of a lone COPY between registers that do not overlap.
fn plain_copy(inst: Inst) -> Option<(PhysReg, PhysReg)> {
    let (to, from) = inst.copy_operands().filter(|_| inst.is_copy() && !inst.is_bundled())?;
    to.reg.phys().zip(from.reg.phys()).filter(|&(to, from)| !to.overlaps(from))
}

/// What is to `other` as `part` is to `whole`.
fn matching_part(whole: PhysReg, part: PhysReg, other: PhysReg) -> Option<PhysReg> {
    if whole == part { Some(other) } else { other.part(whole.index_of(part)?) }
}

/// The physical register operands of an instruction and the rest of its bundle.
fn registers(head: Inst) -> impl Iterator<Item = (RegOperand, PhysReg)> + Clone {
    head.bundle().flat_map(Inst::regs).filter_map(|operand| Some((operand, operand.reg.phys()?)))
}

/// Such a read ties an explicit operand to its register.
fn reads_implicitly(inst: Inst, reg: PhysReg) -> bool {
    inst.uses().any(|operand| operand.is_implicit() && operand.reg.overlaps(reg))
}

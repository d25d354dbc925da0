//! `virtregrewriter`: puts the registers that an allocator chose in place of the virtual ones.

mod copies;
mod kills;
mod live_ins;
mod lost_defs;
mod operands;

use super::allocation::Allocation;
use super::debug_values::DebugValues;
use super::{Context, Journal, Pass, Setting};
use crate::analysis::Liveness;
use crate::diagnostic::Diagnostic;
use crate::mir::{BlockId, Function, Inst, Properties, Reg, RegOperand};
use crate::target::{Opcode, UnitSet};
use lost_defs::LostDefs;

pub const KEEPS_VIRTUAL: Setting =
    Setting::switch("no-clear-vregs", "Leave the registers that have no assignment to a later round");
const LANE_MASKS: Setting = Setting::switch("lane-masks", "Write COPY_LANEMASK for a copy whose source is partly live");

pub const PASS: Pass = Pass {
    aliases: &["virt-reg-rewriter"],
    parameters: &[KEEPS_VIRTUAL, LANE_MASKS],
    keeps_allocation: true,
    ..Pass::new("virtregrewriter", "Replaces virtual registers with those that the allocator chose", run)
};

struct Rewriter<'a> {
    function: &'a mut Function,
    liveness: &'a mut Liveness,
    allocation: &'a Allocation,
    journal: &'a mut Journal,
    writes_masks: bool,
    /// The units that operands now name in place of a virtual register.
    rewritten: UnitSet,
    /// From the first copy of the block on that was deleted though it defined lanes.
    lost_defs: Option<LostDefs>,
}

fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mut liveness = context.analyses.take_liveness(function);
    let allocation = Allocation::take(context, function, &liveness);
    let debug_values = DebugValues::take(context, function, &liveness);
    let is_last_round = !context.parameters.is_on(KEEPS_VIRTUAL.name);
    if is_last_round {
        check_all_assigned(function, &allocation)?;
    }
    let mut rewriter = Rewriter {
        function,
        liveness: &mut liveness,
        allocation: &allocation,
        journal: &mut context.journal,
        writes_masks: context.parameters.is_on(LANE_MASKS.name),
        rewritten: UnitSet::EMPTY,
        lost_defs: None,
    };
    rewriter.rewrite_function()?;
    if is_last_round {
        debug_values.emit(function, &liveness.slots, &allocation.assignment);
        forget_virtual_registers(function);
        liveness.intervals = Default::default();
    } else {
        context.handover.put(debug_values);
    }
    context.analyses.keep_liveness(function, liveness);
    Ok(())
}

fn check_all_assigned(function: &Function, allocation: &Allocation) -> Result<(), Diagnostic> {
    let unassigned = function.virt_regs().filter(|&reg| allocation.assignment.physical(reg).is_none());
    let Some(mention) = unassigned.flat_map(|reg| function.mentions(reg)).next() else { return Ok(()) };
    let span = function.inst(mention.inst).operand_span(mention.index);
    let message = format!("`{}` has not been given a register", function.spelling(mention.operand.reg));
    Err(Diagnostic::at(span, message).with_help("run `greedy` just before, or use `virtregrewriter<no-clear-vregs>`"))
}

/// For an instruction that has just been rewritten. Allocators do not put tied operands or the parts of a tuple together.
fn check_two_address_form(inst: Inst) -> Result<(), Diagnostic> {
    let is_parted = |read: RegOperand| {
        let result = read.tied_to().and_then(|index| inst.reg(index)?.reg.phys());
        result.zip(read.reg.phys()).is_some_and(|(result, read)| result != read)
    };
    let message = if inst.opcode() == Opcode::REG_SEQUENCE && inst.defs().any(|def| def.reg.is_physical()) {
        "`REG_SEQUENCE` must become copies before register allocation"
    } else if inst.uses().any(is_parted) {
        "a result and the operand that is tied to it must be one register before register allocation"
    } else {
        return Ok(());
    };
    Err(Diagnostic::at(inst.span(), message).with_help("llc's `twoaddressinstruction` pass sees to that"))
}

/// Only debug operands can still name one; what they describe is no longer anywhere.
fn forget_virtual_registers(function: &mut Function) {
    for reg in function.virt_regs() {
        function.replace_reg(reg, Reg::NONE);
    }
    function.clear_virt_regs();
    function.header.properties |= Properties::NO_VREGS;
}

impl Rewriter<'_> {
    fn rewrite_function(&mut self) -> Result<(), Diagnostic> {
        let mut rewritten_regs = Vec::new();
        for reg in self.function.virt_regs() {
            if let Some(physical) = self.allocation.assignment.physical(reg).filter(|_| self.function.is_mentioned(reg))
            {
                self.liveness.ensure(self.function, reg);
                self.set_kill_flags(reg, physical);
                self.add_live_ins(reg, physical);
                self.rewritten.insert_reg(physical);
                rewritten_regs.push(reg);
            }
        }
        for block in self.function.blocks().collect::<Vec<_>>() {
            self.function.block_mut(block).sort_live_ins();
            self.rewrite_block(block)?;
        }
        rewritten_regs.into_iter().for_each(|reg| self.liveness.intervals.remove(reg));
        self.liveness.units.retain(|&unit, _| !self.rewritten.contains(unit));
        Ok(())
    }

    fn rewrite_block(&mut self, block: BlockId) -> Result<(), Diagnostic> {
        self.lost_defs = None;
        let mut next = self.function.block(block).first_inst();
        while let Some(inst) = next {
            next = self.function.inst(inst).next().map(|next| next.id);
            let ends_bundle = next.is_none_or(|next| !self.function.inst(next).is_inside_bundle());
            let live_lanes = self.partly_live_source(inst);
            self.rewrite_operands(inst);
            check_two_address_form(self.function.inst(inst))?;
            self.take_bundle_apart(inst)?;
            self.settle_copy(inst, live_lanes);
            // The members of a bundle may yet change places.
            if let Some(lost) = self.lost_defs.as_mut().filter(|_| ends_bundle) {
                lost.advance(self.function, block, next);
            }
        }
        Ok(())
    }
}

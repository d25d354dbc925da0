//! The properties that follow from a function's body.

use crate::diagnostic::Span;
use crate::mir::{Function, Inst, Properties, VirtReg};
use crate::target::Opcode;

/// The first place that contradicts what a header could state about a property.
pub(super) struct Witness {
    pub property: Properties,
    pub span: Span,
    pub message: &'static str,
}

/// The properties that the body has, but for those that are noted as its instructions are read.
pub(super) fn of(function: &Function) -> (Properties, Vec<Witness>) {
    let mut witnesses = Vec::new();
    let mut note = |property, span: Option<Span>, message| {
        witnesses.extend(span.map(|span| Witness { property, span, message }));
    };
    let (mut phi, mut fake_use) = (None, None);
    for inst in function.all_insts() {
        match inst.opcode() {
            Opcode::PHI | Opcode::G_PHI => phi = phi.or(Some(inst)),
            Opcode::FAKE_USE => fake_use = fake_use.or(Some(inst)),
            _ => {}
        }
    }
    note(Properties::NO_PHIS, phi.map(Inst::span), "this is a PHI, but the header has `noPhis: true`");
    let message = "this is a fake use, but the header has `hasFakeUses: false`";
    note(Properties::HAS_FAKE_USES, fake_use.map(Inst::span), message);
    let message = "this register is written twice or in parts, but the header has `isSSA: true`";
    note(Properties::SSA, function.virt_regs().find_map(|reg| breach_of_ssa(function, reg)), message);
    let first_register = function.virt_regs().next().map(|reg| function.virt_reg(reg).written);
    note(Properties::NO_VREGS, first_register, "this is a virtual register, but the header has `noVRegs: true`");
    let without_witnesses = Properties::COMPUTED - Properties::HAS_FAKE_USES;
    (witnesses.iter().fold(without_witnesses, |all, witness| all ^ witness.property), witnesses)
}

fn breach_of_ssa(function: &Function, reg: VirtReg) -> Option<Span> {
    let mut defs = function.defs(reg);
    let last = defs.next()?;
    (last.operand.sub.is_some() || defs.next().is_some()).then(|| function.inst(last.inst).operand_span(last.index))
}

//! `amdgpu-rewrite-agpr-copy-mfma`: where a chain of MFMAs on VGPRs is copied to or from AGPRs, runs it on AGPRs.

use super::unspill::unspill;
use crate::analysis::Liveness;
use crate::diagnostic::Diagnostic;
use crate::mir::{Function, Inst, InstId, VirtReg};
use crate::passes::allocation::{Allocation, Orders, STRESS};
use crate::passes::{Context, Journal, Pass};
use crate::target::{Feature, GcnFlags, Opcode, OperandName, PhysReg, RegClass, Relation};
use rustc_hash::FxHashSet;

pub const PASS: Pass = Pass {
    options: &[STRESS],
    is_optimization: true,
    keeps_allocation: true,
    ..Pass::new("amdgpu-rewrite-agpr-copy-mfma", "Moves chains of MFMAs to the AGPRs that they are copied to", run)
};

fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mut liveness = context.analyses.take_liveness(function);
    let mut allocation = Allocation::take(context, function, &liveness);
    if function.subtarget.has(Feature::GFX90A_INSTS) && allocation.matrix.is_used(PhysReg::AGPR0) {
        let orders = Orders::of(function, context);
        let journal = &mut context.journal;
        let mut mover =
            Mover { function, liveness: &mut liveness, allocation: &mut allocation, orders: &orders, journal };
        if mover.move_all() {
            unspill(function, context, &mut liveness, &mut allocation);
        }
    }
    context.handover.put(allocation);
    context.analyses.keep_liveness(function, liveness);
    Ok(())
}

fn accumulator_form(inst: Inst) -> Option<Opcode> {
    Some(inst.opcode()).filter(|opcode| opcode.is(GcnFlags::MAI))?.related(Relation::MFMA_AGPR_FORM)
}

/// MFMAs and the registers that they accumulate in, which can change banks only together.
struct Chain {
    insts: Vec<InstId>,
    regs: Vec<VirtReg>,
}

impl Chain {
    /// `None` if one of its registers has to be a VGPR.
    fn around(function: &Function, inst: InstId, start: VirtReg) -> Option<Chain> {
        let mut chain = Chain { insts: vec![inst], regs: vec![start] };
        let (mut waiting, mut seen) = (vec![start], FxHashSet::from_iter([start]));
        while let Some(reg) = waiting.pop() {
            let old = function.class(reg);
            let mut class = Some(function.subtarget.widest_legal_class(old)).filter(|&class| class != old)?;
            for mention in function.mentions(reg) {
                let user = function.inst(mention.inst);
                let Some(form) = accumulator_form(user) else {
                    class = user.narrow_class(mention.index, class).filter(|&class| class != old)?;
                    continue;
                };
                form.operands().get(mention.index)?.class(&function.subtarget).filter(|class| class.has_agprs())?;
                for linked in
                    [OperandName::VDST, OperandName::SRC2].into_iter().filter_map(|name| user.named(name)?.as_reg())
                {
                    let linked = linked.reg.virt()?;
                    if seen.insert(linked) {
                        chain.regs.push(linked);
                        waiting.push(linked);
                    }
                }
                chain.insts.push(user.id);
            }
        }
        Some(chain)
    }
}

struct Mover<'a> {
    function: &'a mut Function,
    liveness: &'a mut Liveness,
    allocation: &'a mut Allocation,
    orders: &'a Orders,
    journal: &'a mut Journal,
}

impl Mover<'_> {
    /// Returns whether any chain moved.
    fn move_all(&mut self) -> bool {
        let mut has_moved = false;
        for reg in self.function.virt_regs() {
            let Some(accumulator) = self.allocation.assignment.physical(reg).filter(|reg| reg.is_agpr()) else {
                continue;
            };
            let function = &*self.function;
            let other_side =
                |inst: InstId, index| Some(function.inst(inst)).filter(|inst| inst.is_copy())?.reg(index)?.reg.virt();
            let sources = function.defs(reg).filter_map(|def| other_side(def.inst, 1));
            let feeding = sources.flat_map(|source| function.defs(source).map(move |def| (def.inst, source, true)));
            let copies = function.uses(reg).filter_map(|read| other_side(read.inst, 0));
            let fed = copies.flat_map(|copy| {
                function.mentions(copy).filter(|read| read.operand.reads()).map(move |read| (read.inst, copy, false))
            });
            for (inst, start, is_copied_here) in feeding.chain(fed).collect::<Vec<_>>() {
                if accumulator_form(self.function.inst(inst)).is_some() {
                    has_moved |= self.try_chain(inst, start, is_copied_here.then_some(accumulator));
                }
            }
        }
        has_moved
    }

    fn try_chain(&mut self, inst: InstId, start: VirtReg, preferred: Option<PhysReg>) -> bool {
        let Some(Chain { insts, regs }) = Chain::around(self.function, inst, start) else {
            self.journal.explain(self.function, inst, || "its chain stays in VGPRs, which another user needs".into());
            return false;
        };
        let before = regs.iter().map(|&reg| self.allocation.assignment.physical(reg)).collect::<Option<Vec<_>>>();
        let Some(before) = before else { return false };
        self.allocation.reassign(self.liveness, &regs, &[]);
        let Some(classes) = regs.iter().map(|&reg| self.place(reg, preferred)).collect::<Option<Vec<_>>>() else {
            self.allocation.reassign(self.liveness, &regs, &before);
            self.journal.explain(self.function, inst, || "its chain stays in VGPRs: too few AGPRs are free".into());
            return false;
        };
        regs.into_iter().zip(classes).for_each(|(reg, class)| self.function.set_class(reg, class));
        for inst in insts {
            if let Some(form) = accumulator_form(self.function.inst(inst)) {
                self.function.set_opcode(inst, form);
                self.journal.count("MFMAs moved to AGPRs");
                self.journal.explain(self.function, inst, || "it now accumulates in AGPRs".into());
            }
        }
        true
    }

    /// Assigns free AGPRs, and returns their class.
    fn place(&mut self, reg: VirtReg, preferred: Option<PhysReg>) -> Option<RegClass> {
        let class =
            RegClass::agprs(self.function.class(reg).size_bits(), self.function.subtarget.needs_aligned_vgprs())?;
        let mut choices =
            preferred.filter(|&reg| class.contains(reg)).into_iter().chain(self.orders.order(class).iter().copied());
        let matrix = &mut self.allocation.matrix;
        let physical = choices.find(|&physical| matrix.is_free(self.function, self.liveness, reg, physical))?;
        self.allocation.assign(reg, &self.liveness.intervals[reg], physical);
        Some(class)
    }
}

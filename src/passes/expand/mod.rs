//! `postrapseudos`: turns copies and the other pseudo instructions that outlive allocation into machine instructions.

mod accumulators;
mod bundle;
mod copies;
mod indexing;
mod moves;
mod pseudos;
mod wide_moves;

use super::{Context, Journal, Pass};
use crate::analysis::{HeldValues, LiveUnits};
use crate::diagnostic::Diagnostic;
use crate::mir::{BlockId, Function, Inst, InstId, NewInst, Operand, Place};
use crate::target::{Feature, Opcode, PhysReg, SubIndex};
use accumulators::RecentWrites;

pub const PASS: Pass = Pass {
    aliases: &["post-ra-pseudos"],
    accepts_generic: true,
    ..Pass::new("postrapseudos", "Expands copies and other pseudo instructions after allocation", run)
};

type Expanded = Result<(), Diagnostic>;

fn run(function: &mut Function, context: &mut Context) -> Expanded {
    let mut next_block = function.entry();
    while let Some(block) = next_block {
        let mut state = BlockState { live_after: live_after_copies(function, block), ..BlockState::default() };
        let mut next = function.block(block).first_inst();
        while let Some(inst) = next {
            let view = function.inst(inst);
            next = view.next().map(|next| next.id);
            if !view.is_inside_bundle() {
                Expansion { function, journal: &mut context.journal, state: &mut state, inst }.expand()?;
            }
            state.live_after.pop_if(|(copy, _)| *copy == inst);
        }
        next_block = function.block(block).next_in_layout();
    }
    Ok(())
}

/// What the expansions of one block share.
#[derive(Default)]
struct BlockState {
    /// For each copy still to come that needs to know, the last first.
    live_after: Vec<(InstId, LiveUnits)>,
    recent_writes: RecentWrites,
    held: HeldValues,
}

fn live_after_copies(function: &Function, block: BlockId) -> Vec<(InstId, LiveUnits)> {
    let needs_temporaries = !function.subtarget.has(Feature::GFX90A_INSTS);
    let needs_liveness = |inst: Inst| match inst.opcode() {
        Opcode::COPY_LANEMASK => true,
        Opcode::COPY | Opcode::SUBREG_TO_REG => {
            needs_temporaries && inst.reg(0).and_then(|to| to.reg.phys()).is_some_and(PhysReg::is_agpr)
        }
        _ => false,
    };
    let mut found = Vec::new();
    if function.bundles(block).any(needs_liveness) {
        let mut live = LiveUnits::at_end(function, block);
        for inst in function.bundles(block).rev() {
            found.extend(needs_liveness(inst).then(|| (inst.id, live.clone())));
            live.step_backward(inst);
        }
    }
    found
}

/// The work on one instruction. What stands for it is put before it.
struct Expansion<'a> {
    function: &'a mut Function,
    journal: &'a mut Journal,
    state: &'a mut BlockState,
    inst: InstId,
}

impl Expansion<'_> {
    fn view(&self) -> Inst<'_> {
        self.function.inst(self.inst)
    }

    fn operand(&self, index: usize) -> Operand {
        self.view().operand(index)
    }

    fn has(&self, feature: Feature) -> bool {
        self.function.subtarget.has(feature)
    }

    fn live_after(&self) -> &LiveUnits {
        &self.state.live_after.last().expect("liveness was recorded for this copy").1
    }

    fn emit(&mut self, new: NewInst) -> InstId {
        let origin = self.view().origin();
        self.function.insert(Place::Before(self.inst), new.origin(origin))
    }

    /// Keeps the instruction, under another opcode.
    fn turn_into(&mut self, opcode: Opcode) -> Expanded {
        self.function.set_opcode(self.inst, opcode);
        Ok(())
    }

    fn erase(&mut self) -> Expanded {
        self.function.remove(self.inst);
        Ok(())
    }

    fn explain(&mut self, text: impl FnOnce() -> String) {
        self.journal.explain(self.function, self.inst, text);
    }

    fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(self.view().span(), message)
    }

    fn physical(&self, index: usize) -> Result<PhysReg, Diagnostic> {
        self.view().reg(index).and_then(|operand| operand.reg.phys()).ok_or_else(|| {
            let message = format!("`postrapseudos` needs a physical register to expand `{:?}`", self.view().opcode());
            Diagnostic::at(self.view().operand_span(index), message).with_help("run `greedy,virtregrewriter` first")
        })
    }

    fn part(&self, whole: PhysReg, index: Option<SubIndex>) -> Result<PhysReg, Diagnostic> {
        let lacks = || self.error(format!("`${whole:?}` has no part `{:?}`", index.unwrap_or_default()));
        index.and_then(|index| whole.part(index)).ok_or_else(lacks)
    }

    fn halves(&self, pair: PhysReg) -> Result<[PhysReg; 2], Diagnostic> {
        Ok([self.part(pair, Some(SubIndex::SUB0))?, self.part(pair, Some(SubIndex::SUB1))?])
    }
}

//! Spilling: a register lives in a stack slot, and each instruction gets a short-lived register for it.
//!
//! All pieces of one original share a slot, so a copy between two spilled pieces needs no code.

mod accesses;
mod merge;
mod recompute;
mod short_copies;

pub use merge::StoredValues;
pub use short_copies::ShortCopies;

use super::State;
use super::edit::Edit;
use super::queue::Stage;
use crate::diagnostic::Diagnostic;
use crate::mir::{FrameIndex, Function, Inst, InstId, Mention, NewInst, Place, Reg, RegOperand, VirtReg};
use crate::target::RegClass;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

struct Spiller<'s, 'a> {
    state: &'s mut State<'a>,
    stored: &'s mut StoredValues,
    original: VirtReg,
    /// The register to spill, and the small pieces that only carry its value to or from one instruction.
    group: Vec<VirtReg>,
    /// The copies within the group.
    inner_copies: FxHashSet<InstId>,
    dead: Vec<InstId>,
}

/// Returns the registers that take the place of `reg`.
pub fn spill(state: &mut State, stored: &mut StoredValues, reg: VirtReg) -> Result<Vec<VirtReg>, Diagnostic> {
    state.explain(reg, |_| "finds no register, so it is recomputed or reloaded where it is needed".to_owned());
    state.journal.count("live ranges spilled");
    let (edit, original) = (Edit::begin(state, reg), state.original(reg));
    let (inner_copies, dead) = Default::default();
    let mut spiller = Spiller { state, stored, original, group: vec![reg], inner_copies, dead };
    if reg != original {
        spiller.gather_group(reg);
    }
    let needs_own_slot = !spiller.admit_group() && {
        spiller.group.truncate(1);
        spiller.inner_copies.clear();
        !spiller.admit_group()
    };
    let replaced = spiller.group.clone();
    spiller.recompute_reads();
    if !spiller.group.is_empty() {
        if needs_own_slot {
            spiller.state.allocation.assignment.make_original(reg);
            spiller.original = reg;
        }
        spiller.move_to_slot()?;
    }
    let regs = edit.finish(state, &replaced);
    regs.iter().for_each(|&reg| state.progress.start_at(reg, Stage::Done));
    Ok(regs)
}

impl Spiller<'_, '_> {
    fn gather_group(&mut self, reg: VirtReg) {
        for head in bundles_naming(self.state.function, reg) {
            let sibling = self.copied_sibling(self.state.function.inst(head), reg);
            if let Some(sibling) = sibling.filter(|&sibling| self.serves_one_instruction(sibling, reg)) {
                self.inner_copies.insert(head);
                self.group.extend((!self.group.contains(&sibling)).then_some(sibling));
            }
        }
    }

    /// Whether the group can share the original's slot.
    fn admit_group(&mut self) -> bool {
        let State { short_copies, liveness, .. } = &mut *self.state;
        let is_stored = |def| liveness.slots.inst_at(def).is_none_or(|inst| !self.inner_copies.contains(&inst));
        short_copies.admit((self.original, &self.group), liveness, is_stored)
    }

    /// The other piece of the same original that `inst` copies `reg` to or from.
    fn copied_sibling(&self, inst: Inst, reg: VirtReg) -> Option<VirtReg> {
        copied_with(inst, reg)?.virt().filter(|&other| self.state.original(other) == self.original)
    }

    /// Whether `piece` is local and, apart from moves to and from `reg` or the slot, has one instruction.
    fn serves_one_instruction(&self, piece: VirtReg, reg: VirtReg) -> bool {
        let (state, slot) = (&*self.state, self.state.allocation.assignment.slot(self.original));
        if !state.is_local(piece) || state.interval(piece).main.defs.len() > 2 {
            return false;
        }
        let is_move = |inst: Inst| {
            copied_with(inst, reg).is_some()
                || inst
                    .slot_load()
                    .or(inst.slot_store())
                    .is_some_and(|access| access.value.reg == piece && Some(access.slot) == slot)
        };
        let heads = state.function.mentions(piece).map(|mention| state.function.inst(mention.inst).bundle_head());
        let mut others = heads.filter(|&head| !is_move(head)).map(|head| head.id);
        others.next().is_none_or(|first| others.all(|other| other == first))
    }
}

/// The other end of a copy that has `reg` at one end, and the same part at both.
fn copied_with(inst: Inst, reg: VirtReg) -> Option<Reg> {
    let (to, from) = inst.copy_operands().filter(|(to, from)| to.sub == from.sub && !inst.is_bundled())?;
    (to.reg == reg).then_some(from.reg).or((from.reg == reg).then_some(to.reg))
}

/// The first instruction of each bundle that names `reg`, in the order of its operand list. One may come up twice.
fn bundles_naming(function: &Function, reg: VirtReg) -> Vec<InstId> {
    let mut heads: Vec<_> =
        function.mentions(reg).map(|mention| function.inst(mention.inst).bundle_head().id).collect();
    heads.dedup();
    heads
}

/// The operands that name `reg` in the bundle at `head`. There are none if that was deleted.
fn operands_naming(function: &Function, head: InstId, reg: VirtReg) -> SmallVec<[Mention; 4]> {
    let members = function.inst(head).bundle().filter(|member| member.is_placed());
    let operands = members.flat_map(|member| {
        member.indexed_regs().map(move |(index, operand)| Mention { inst: member.id, index, operand })
    });
    operands.filter(|mention| mention.operand.reg == reg).collect()
}

impl State<'_> {
    /// Places a store of `value` to `slot`, or a load if `value` is a def. It has no slot of the liveness yet.
    fn place_stack_access(
        &mut self,
        place: Place,
        value: RegOperand,
        (slot, class): (FrameIndex, RegClass),
    ) -> Result<InstId, Diagnostic> {
        self.journal.count(if value.is_def() { "reloads inserted" } else { "spills inserted" });
        let access: Option<NewInst> = match value.is_def() {
            true => self.function.new_reload(value.reg, slot, class),
            false => self.function.new_spill(value, slot, class),
        };
        let origin = self.function.origin_at(place);
        let access = access.ok_or_else(|| {
            let span = if let Place::Before(next) = place {
                self.function.inst(next).span()
            } else {
                self.function.header.span
            };
            Diagnostic::at(span, format!("out of registers of class `{}`, which cannot be spilled", class.name()))
        })?;
        Ok(self.function.insert(place, access.origin(origin)))
    }

    /// Inserts a store or a load of a virtual register.
    fn insert_stack_access(&mut self, place: Place, value: RegOperand, slot: FrameIndex) -> Result<InstId, Diagnostic> {
        let class = self.function.class_of(value.reg).expect("the register has a class");
        let access = self.place_stack_access(place, value, (slot, class))?;
        self.liveness.slots.insert(self.function, access);
        Ok(access)
    }
}

//! The values that preheaders already compute, so that a hoisted instruction can give way to its twin.

use crate::analysis::Dominators;
use crate::mir::{Function, Inst, InstId, Operand, RegFlags, RegOperand};
use crate::target::Opcode;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// An opcode and its operands, without flags and with a blank for each virtual result.
type Computation = (Opcode, SmallVec<[Option<Operand>; 8]>);

#[derive(Default)]
pub(super) struct Duplicates(FxHashMap<Computation, SmallVec<[InstId; 2]>>);

fn computation(inst: Inst) -> Option<Computation> {
    if inst.is_implicit_def() || inst.is_bundled() || inst.may_load() && !inst.is_invariant_load() {
        return None;
    }
    let essence = |&operand: &Operand| match operand {
        Operand::Reg(def) if def.is_def() && def.reg.is_virtual() && def.sub.is_none() => None,
        Operand::Reg(other) => Some(RegOperand::new(other.reg, other.flags & RegFlags::DEF).part(other.sub).into()),
        other => Some(other),
    };
    Some((inst.opcode(), inst.operands().iter().map(essence).collect()))
}

impl Duplicates {
    pub fn add(&mut self, inst: Inst) {
        if let Some(computation) = computation(inst) {
            self.0.entry(computation).or_default().push(inst.id);
        }
    }

    /// The first instruction that computes the same and dominates `inst`.
    pub fn find(&self, inst: Inst, dominators: &Dominators) -> Option<InstId> {
        let mut twins = self.0.get(&computation(inst)?)?.iter().copied();
        twins.find(|&twin| dominators.dominates(inst.function.inst(twin).block(), inst.block()))
    }
}

/// Removes `inst` in favour of `twin`, unless their results have no class in common.
pub(super) fn replace(function: &mut Function, inst: InstId, twin: InstId) -> bool {
    let results = function.inst(inst).indexed_regs().filter(|(_, operand)| operand.is_def());
    let pairs =
        results.filter_map(|(index, def)| Some((index, def.reg.virt()?, function.inst(twin).reg(index)?.reg.virt()?)));
    let with_class = |(index, old, new)| {
        function
            .sole_def(new)
            .and(function.class(new).common_subclass(function.class(old)))
            .map(|class| (index, old, new, class))
    };
    let Some(pairs) = pairs.map(with_class).collect::<Option<SmallVec<[_; 2]>>>() else { return false };
    function.remove(inst);
    for (index, old, new, class) in pairs {
        function.set_class(new, class);
        function.replace_reg(old, new);
        function.clear_kills(new);
        if function.uses(new).next().is_some() {
            function.set_flags(twin, index, RegFlags::DEAD, false);
        }
    }
    true
}

//! After allocation, moves registers that are joined by copies into one place, where evictions have made room.

use super::State;
use crate::analysis::Frequency;
use crate::mir::{Function, Mention, Reg, RegOperand, VirtReg};
use crate::target::PhysReg;
use rustc_hash::FxHashSet;

/// The registers that missed their hint, in the order in which they first did.
#[derive(Default)]
pub struct BrokenHints {
    regs: Vec<VirtReg>,
    known: FxHashSet<VirtReg>,
}

/// A copy, as seen from one end.
struct Link {
    other: Reg,
    /// Where this end would have to be for the copy to vanish.
    wanted: PhysReg,
    frequency: Frequency,
}

impl BrokenHints {
    pub fn add(&mut self, reg: VirtReg) {
        if self.known.insert(reg) {
            self.regs.push(reg);
        }
    }

    pub fn repair(&self, state: &mut State) {
        state.allocation.matrix.forget_intervals();
        for &reg in &self.regs {
            if let Some(physical) = state.physical(reg) {
                spread(state, reg, physical);
            }
        }
    }
}

/// Offers `physical` to everything that copies connect with `first`, as far as it is taken.
fn spread(state: &mut State, first: VirtReg, physical: PhysReg) {
    let (mut pending, mut visited) = (vec![first], FxHashSet::from_iter([first]));
    while let Some(reg) = pending.pop() {
        let Some(current) = state.physical(reg) else { continue };
        if current != physical && !(state.function.class(reg).contains(physical) && state.is_free(reg, physical)) {
            continue;
        }
        let links: Vec<Link> = state.function.mentions(reg).filter_map(|mention| link(state, reg, mention)).collect();
        let cost_in = |place: PhysReg| -> Frequency {
            links.iter().filter(|link| link.wanted != place).map(|link| link.frequency).sum()
        };
        // A move that gains nothing is still made, as it may let others gain.
        if cost_in(current) < cost_in(physical) {
            continue;
        }
        if current != physical {
            state.unassign(reg);
            state.assign(reg, physical);
            state.explain(reg, |_| format!("moves to ${}, to share it with a copy's other end", physical.name()));
        }
        pending.extend(links.iter().filter_map(|link| link.other.virt()).filter(|&other| visited.insert(other)));
    }
}

fn link(state: &State, reg: VirtReg, mention: Mention) -> Option<Link> {
    let (ours, theirs) = (mention.operand, other_end(state.function, mention)?);
    let wanted = match theirs.reg.phys() {
        Some(other) if ours.sub.is_some() => other.super_in(ours.sub, state.function.class(reg))?,
        _ => state.allocation.assignment.resolve(theirs.reg)?,
    };
    Some(Link { other: theirs.reg, wanted, frequency: state.frequencies[state.function.inst(mention.inst).block()] })
}

/// If `mention` is one end of a `COPY`, the other end, unless that is the same register or another part.
pub fn other_end(function: &Function, Mention { inst, operand, .. }: Mention) -> Option<RegOperand> {
    let copy = Some(function.inst(inst)).filter(|inst| inst.is_copy() && !operand.is_implicit())?;
    let other = copy.reg(usize::from(operand.is_def()))?;
    let is_aligned = other.sub == operand.sub || other.sub.is_none() || operand.sub.is_none();
    (other.reg != operand.reg && is_aligned).then_some(other)
}

//! The physical registers that a virtual one is offered: its hints, then the order of its class.

use super::State;
use crate::mir::{Function, Reg, VirtReg};
use crate::passes::allocation::Orders;
use crate::target::{PhysReg, RegClass};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::rc::Rc;

/// A register's best hint is its `preferred-register`. These are the further ones.
#[derive(Default)]
pub struct Hints(FxHashMap<VirtReg, SmallVec<[Reg; 4]>>);

impl Hints {
    /// Replaces all of a register's hints. The best comes first.
    pub fn set(&mut self, function: &mut Function, reg: VirtReg, mut hints: impl Iterator<Item = Reg>) {
        function.virt_reg_mut(reg).hint = hints.next();
        let further: SmallVec<_> = hints.collect();
        if !further.is_empty() {
            self.0.insert(reg, further);
        } else if !self.0.is_empty() {
            self.0.remove(&reg);
        }
    }
}

pub struct Choices {
    hints: SmallVec<[PhysReg; 8]>,
    orders: Rc<Orders>,
    class: RegClass,
}

impl Choices {
    pub fn is_hint(&self, physical: PhysReg) -> bool {
        self.hints.contains(&physical)
    }

    pub fn hints(&self) -> &[PhysReg] {
        &self.hints
    }

    /// The hints are among these too.
    pub fn order(&self) -> &[PhysReg] {
        self.orders.order(self.class)
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = PhysReg> + '_ {
        let others = self.order().iter().filter(|&&physical| !self.is_hint(physical));
        self.hints.iter().chain(others).copied()
    }
}

impl State<'_> {
    pub fn choices(&self, reg: VirtReg) -> Choices {
        let class = self.function.class(reg);
        let mut choices = Choices { hints: SmallVec::new(), orders: self.orders.clone(), class };
        let Some(best) = self.function.virt_reg(reg).hint else { return choices };
        let hints = std::iter::once(&best).chain(self.hints.0.get(&reg).into_iter().flatten());
        for physical in hints.filter_map(|&hint| self.allocation.assignment.resolve(hint)) {
            if class.contains(physical) && !choices.is_hint(physical) && self.orders.order(class).contains(&physical) {
                choices.hints.push(physical);
            }
        }
        choices
    }

    /// The physical register that its best hint stands for now.
    #[inline]
    pub fn hinted_physical(&self, reg: VirtReg) -> Option<PhysReg> {
        self.allocation.assignment.resolve(self.function.virt_reg(reg).hint?)
    }
}

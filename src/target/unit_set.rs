//! Sets of register units.

use super::tables::{has_bit, set_bits};
use super::{PhysReg, RegUnit};

const WORDS: usize = 47;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct UnitSet([u64; WORDS]);

impl UnitSet {
    pub const EMPTY: UnitSet = UnitSet([0; WORDS]);

    pub fn contains(&self, unit: RegUnit) -> bool {
        has_bit(&self.0, unit.index())
    }

    pub fn insert(&mut self, unit: RegUnit) {
        self.0[unit.index() / 64] |= 1 << (unit.index() % 64);
    }

    pub fn remove(&mut self, unit: RegUnit) {
        self.0[unit.index() / 64] &= !(1 << (unit.index() % 64));
    }

    /// Whether any unit of `reg` is in the set.
    pub fn touches(&self, reg: PhysReg) -> bool {
        reg.units().iter().any(|&unit| self.contains(unit))
    }

    /// Whether every unit of `reg` is in the set.
    pub fn covers(&self, reg: PhysReg) -> bool {
        reg.units().iter().all(|&unit| self.contains(unit))
    }

    pub fn insert_reg(&mut self, reg: PhysReg) {
        reg.units().iter().for_each(|&unit| self.insert(unit));
    }

    pub fn remove_reg(&mut self, reg: PhysReg) {
        reg.units().iter().for_each(|&unit| self.remove(unit));
    }

    /// Adds the units of `first`, of `last` and of every register of their bank between them.
    pub fn insert_between(&mut self, first: PhysReg, last: PhysReg) {
        let (Some(start), Some(end)) = (first.units().first(), last.units().last()) else { return };
        let (start, end) = (start.index(), end.index());
        for word in start / 64..=end / 64 {
            let from_start = u64::MAX << start.saturating_sub(word * 64);
            let up_to_end = u64::MAX >> (word * 64 + 63).saturating_sub(end);
            self.0[word] |= from_start & up_to_end;
        }
    }

    pub fn union_with(&mut self, other: &UnitSet) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours |= theirs);
    }

    pub fn subtract(&mut self, other: &UnitSet) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours &= !theirs);
    }

    pub fn iter(&self) -> impl Iterator<Item = RegUnit> + '_ {
        set_bits(self.0.iter().copied()).map(|unit| RegUnit(unit as u16))
    }
}

impl Default for UnitSet {
    fn default() -> UnitSet {
        UnitSet::EMPTY
    }
}

impl std::fmt::Debug for UnitSet {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_set().entries(self.iter()).finish()
    }
}

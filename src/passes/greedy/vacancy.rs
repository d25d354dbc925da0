//! The search for a free register, which is where an allocator spends its time.

use super::State;
use super::choices::Choices;
use crate::analysis::LiveRange;
use crate::mir::{Operand, VirtReg};
use crate::target::{PhysReg, RegUnit, UnitSet};
use smallvec::SmallVec;

/// The units whose own ranges have been computed. That clears kill flags, so it must happen exactly when llc does it.
#[derive(Default)]
pub struct KnownUnits {
    all: UnitSet,
    /// Those that the code names somewhere.
    named: UnitSet,
}

impl KnownUnits {
    fn add(&mut self, unit: RegUnit, range: &LiveRange) {
        self.all.insert(unit);
        if !range.is_empty() {
            self.named.insert(unit);
        }
    }
}

/// Remembers a value for recent units, as overlapping tuples ask about each unit many times in a row.
pub struct UnitCache<T>([Option<(RegUnit, T)>; WIDEST_TUPLE_UNITS]);

const WIDEST_TUPLE_UNITS: usize = 64;

impl<T> Default for UnitCache<T> {
    fn default() -> Self {
        UnitCache([const { None }; WIDEST_TUPLE_UNITS])
    }
}

impl<T> UnitCache<T> {
    #[inline]
    pub fn get(&self, unit: RegUnit) -> Option<&T> {
        self.0[unit.index() % WIDEST_TUPLE_UNITS].as_ref().filter(|known| known.0 == unit).map(|known| &known.1)
    }

    #[inline]
    pub fn put(&mut self, unit: RegUnit, value: T) -> &T {
        &self.0[unit.index() % WIDEST_TUPLE_UNITS].insert((unit, value)).1
    }
}

impl State<'_> {
    /// Computes the unit's own range if that has not been done.
    #[inline]
    pub fn examine(&mut self, unit: RegUnit) {
        if !self.known_units.all.contains(unit) {
            self.known_units.add(unit, self.liveness.ensure_unit(self.function, unit));
        }
    }

    /// Where the code keeps values in a unit that was examined.
    #[inline]
    pub fn named_range(&self, unit: RegUnit) -> Option<&LiveRange> {
        self.known_units.named.contains(unit).then(|| &self.liveness.units[&unit])
    }

    pub fn first_free(&mut self, reg: VirtReg, choices: &Choices) -> Option<PhysReg> {
        if let Some(&hint) = choices.hints().iter().find(|&&hint| self.is_free(reg, hint)) {
            return Some(hint);
        }
        let (mut left, masks) = (choices.order(), self.allocation.matrix.masks_across(&self.liveness, reg));
        let masks: SmallVec<[Operand; 2]> = masks.into();
        loop {
            left = &left[self.count_occupied(reg, &masks, left)..];
            let physical = *left.split_off_first()?;
            if self.is_free(reg, physical) {
                return Some(physical);
            }
            for unit in self.allocation.matrix.units(physical) {
                if let Some(range) = self.liveness.units.get(&unit) {
                    self.known_units.add(unit, range);
                }
            }
        }
    }

    /// How many of the first `candidates` a call or another virtual register is in the way of, and need no closer look.
    fn count_occupied(&self, reg: VirtReg, masks: &[Operand], candidates: &[PhysReg]) -> usize {
        let (matrix, Some(&model)) = (&self.allocation.matrix, candidates.first()) else { return 0 };
        // The registers of a class have one shape, so each lane is at the same position among the units of each.
        let position = |unit: RegUnit| model.units().iter().take_while(|&&other| other != unit).count();
        let lanes: SmallVec<[(usize, &LiveRange); 8]> =
            matrix.placed(self.interval(reg), model).map(|(unit, range)| (position(unit), range)).collect();
        let is_occupied = |physical: &&PhysReg| {
            let units = physical.units();
            let is_known = |&(position, _): &(usize, _)| {
                units.get(position).is_some_and(|&unit| !matrix.is_named(unit) || self.known_units.all.contains(unit))
            };
            lanes.iter().all(is_known)
                && lanes.iter().any(|&(position, range)| matrix.occupants(units[position]).overlaps(range))
        };
        let preserved: SmallVec<[_; 2]> = masks.iter().filter_map(|&mask| self.function.preserved_by(mask)).collect();
        let is_clobbered = |physical: PhysReg| preserved.iter().any(|kept| !kept.contains(physical));
        candidates.iter().take_while(|physical| is_clobbered(**physical) || is_occupied(physical)).count()
    }
}

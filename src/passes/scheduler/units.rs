//! The liveness of register units, and which of them llc would have looked at by now.
//!
//! llc computes a unit's range when an instruction that names it first moves. That clears the unit's kill flags, and
//! until then llc takes the unit to be live everywhere. Both show in its output.

use crate::analysis::{LiveRange, Liveness};
use crate::mir::{Function, InstId, Reg};
use crate::target::{PhysReg, RegUnit, UnitSet};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Default)]
pub struct UnitRanges {
    ranges: FxHashMap<RegUnit, LiveRange>,
    pub seen: UnitSet,
}

impl UnitRanges {
    pub fn new(liveness: &Liveness) -> UnitRanges {
        let mut units = UnitRanges::default();
        liveness.units.keys().for_each(|&unit| units.seen.insert(unit));
        units
    }

    pub fn range(&mut self, function: &Function, liveness: &mut Liveness, unit: RegUnit) -> &LiveRange {
        self.ranges.entry(unit).or_insert_with(|| liveness.fresh_unit_range(function, unit))
    }

    pub fn forget_ranges(&mut self) {
        self.ranges.clear();
    }

    pub fn note_move(&mut self, function: &mut Function, inst: InstId) {
        let accessed = function.inst(inst).regs().filter(|operand| operand.is_def() || operand.reads());
        let units = accessed.map(|operand| operand.reg).filter_map(Reg::phys).flat_map(PhysReg::units);
        let unseen = units.filter(|&&unit| !self.seen.contains(unit) && !function.reserved.contains(unit));
        for &unit in unseen.collect::<SmallVec<[_; 4]>>() {
            self.seen.insert(unit);
            function.clear_unit_kills(unit);
        }
    }
}

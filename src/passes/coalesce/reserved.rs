//! Replaces a virtual register that has one value with the reserved register that it is copied from or to.

use super::Coalescer;
use super::pair::PhysicalPair;
use crate::mir::InstId;

impl Coalescer<'_> {
    pub(super) fn join_reserved(&mut self, copy: InstId, pair: PhysicalPair) -> bool {
        let PhysicalPair { virt, phys, is_from_physical } = pair;
        let is_constant = self.function.is_constant(phys);
        let Some(def) = self.function.sole_def(virt) else { return false };
        if !is_constant && self.is_written_meanwhile(pair)
            || !is_from_physical && !self.can_write_early(def, copy, pair)
        {
            self.explain(copy, |function| {
                format!("join refused: {} is in use while {} is live", function.spelling(phys), function.spelling(virt))
            });
            return false;
        }
        self.journal.count("copies joined");
        self.explain(copy, |function| format!("joined {} into {}", function.spelling(virt), function.spelling(phys)));
        if !is_from_physical {
            let (early_write, old_write) = (self.liveness.slots.of(def).reg(), self.liveness.slots.of(copy).reg());
            self.liveness.remove_physical_def(phys, old_write);
            self.liveness.add_physical_def(phys, early_write);
        }
        self.erase(copy);
        while let Some(mention) = self.function.all_mentions(virt).next() {
            self.function.substitute(mention.inst, virt.into(), phys.into(), crate::target::SubIndex::NONE);
        }
        self.liveness.intervals.remove(virt);
        true
    }

    fn is_written_meanwhile(&mut self, PhysicalPair { virt, phys, .. }: PhysicalPair) -> bool {
        if !self.function.reserved.covers(phys) {
            return true;
        }
        for &unit in phys.units() {
            self.liveness.ensure_unit(self.function, unit);
        }
        let live = &self.liveness.intervals[virt].main;
        let clobbers = |mask| self.function.preserved_by(mask).is_some_and(|preserved| !preserved.contains(phys));
        phys.units().iter().any(|unit| live.overlaps(&self.liveness.units[unit]))
            || self.liveness.masks_across(live).any(clobbers)
    }

    /// Whether the instruction `def` can write the reserved register in place of the later `copy`.
    fn can_write_early(&self, def: InstId, copy: InstId, PhysicalPair { virt, phys, .. }: PhysicalPair) -> bool {
        let (function, live) = (&*self.function, &self.liveness.intervals[virt].main);
        let writes_only_what_is_copied = || {
            let copied = function.inst(copy).reg(1).map(|source| source.sub.lanes());
            function.defs(virt).all(|def| copied.is_some_and(|copied| copied.contains(def.operand.sub.lanes())))
        };
        let mut between = function.inst(def).later().take_while(|inst| inst.id != copy);
        function.sole_use(virt).is_some()
            && self.liveness.sole_block(live).is_some()
            && function.inst(def).block() == function.inst(copy).block()
            && writes_only_what_is_copied()
            && !between.any(|inst| !inst.is_debug() && inst.uses_reg(phys))
    }
}

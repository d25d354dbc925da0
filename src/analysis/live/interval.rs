//! The liveness of one virtual register, as a whole and by lane.

use super::{LiveRange, Slot, Slots};
use crate::mir::{Function, VirtReg};
use crate::target::{LaneMask, SubIndex};
use smallvec::SmallVec;

/// The liveness of lanes that are always written together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubRange {
    pub lanes: LaneMask,
    pub range: LiveRange,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LiveInterval {
    /// Live wherever any lane is. A def of a part starts a new value.
    pub main: LiveRange,
    /// With disjoint lanes, the newest first. Empty if the register is only ever named whole.
    pub subranges: Vec<SubRange>,
    /// The allocator's cost of spilling it; infinite if it must not be spilled.
    pub weight: f32,
}

impl LiveInterval {
    pub fn has_subranges(&self) -> bool {
        !self.subranges.is_empty()
    }

    pub fn add_subrange(&mut self, lanes: LaneMask, range: LiveRange) -> &mut LiveRange {
        self.subranges.insert(0, SubRange { lanes, range });
        &mut self.subranges[0].range
    }

    pub fn remove_empty_subranges(&mut self) {
        self.subranges.retain(|subrange| !subrange.range.is_empty());
    }

    /// The subranges that have any of `lanes`.
    pub fn subranges_in(&self, lanes: LaneMask) -> impl Iterator<Item = &SubRange> + Clone {
        self.subranges.iter().filter(move |subrange| subrange.lanes.overlaps(lanes))
    }

    /// The lanes that are live at `slot`, where `whole` is all that the register has.
    pub fn lanes_at(&self, slot: Slot, whole: LaneMask) -> LaneMask {
        if !self.has_subranges() {
            return if self.main.is_live_at(slot) { whole } else { LaneMask::NONE };
        }
        let live = self.subranges.iter().filter(|subrange| subrange.range.is_live_at(slot));
        live.fold(LaneMask::NONE, |lanes, subrange| lanes | subrange.lanes)
    }

    pub fn has_live_lane(&self, lanes: LaneMask, slot: Slot) -> bool {
        if !self.has_subranges() {
            return self.main.is_live_at(slot);
        }
        self.subranges_in(lanes).any(|subrange| subrange.range.is_live_at(slot))
    }

    /// Splits and adds subranges until some of them are exactly `lanes`, and returns their positions.
    ///
    /// Each half of a split keeps the values whose instructions write its lanes of `reg`, which lies at `place` in the
    /// lanes of this interval.
    pub fn refine(
        &mut self,
        lanes: LaneMask,
        (reg, place): (VirtReg, SubIndex),
        (function, slots): (&Function, &Slots),
    ) -> SmallVec<[usize; 8]> {
        let keep_written = |subrange: &mut SubRange| {
            let writes_lanes = |def: Slot| {
                let members = slots.inst_at(def).into_iter().flat_map(|head| function.inst(head).bundle());
                let mut defs = members.flat_map(|member| member.defs()).filter(|def| def.reg == reg);
                defs.any(|def| place.lanes_in_whole(def.sub.lanes()).overlaps(subrange.lanes))
            };
            let foreign = subrange.range.values().filter(|&(_, def)| !def.is_base() && !writes_lanes(def));
            let foreign: SmallVec<[_; 4]> = foreign.collect();
            foreign.into_iter().for_each(|(value, _)| subrange.range.remove_value(value));
        };
        let (mut missing, mut exact, mut added) = (lanes, SmallVec::<[LaneMask; 8]>::new(), Vec::new());
        for subrange in self.subranges.iter_mut().filter(|subrange| subrange.lanes.overlaps(lanes)) {
            missing &= !subrange.lanes;
            exact.push(subrange.lanes & lanes);
            if !lanes.contains(subrange.lanes) {
                let mut inside = SubRange { lanes: subrange.lanes & lanes, range: subrange.range.clone() };
                subrange.lanes &= !lanes;
                keep_written(&mut inside);
                keep_written(subrange);
                added.push(inside);
            }
        }
        if missing.any() {
            exact.push(missing);
            added.push(SubRange { lanes: missing, range: LiveRange::default() });
        }
        if !added.is_empty() {
            self.subranges.splice(..0, added.into_iter().rev());
        }
        exact.into_iter().filter_map(|lanes| self.subranges.iter().position(|other| other.lanes == lanes)).collect()
    }

    /// Removes what the instruction at `def` writes.
    pub fn remove_def(&mut self, def: Slot) {
        if let Some(value) = self.main.value_at(def) {
            self.main.remove_value(value);
        }
        for SubRange { range, .. } in &mut self.subranges {
            if let Some(value) = range.value_at(def).filter(|&value| range.def(value).is_same_inst(def)) {
                range.remove_value(value);
            }
        }
        self.remove_empty_subranges();
    }
}

impl std::fmt::Display for LiveInterval {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}", self.main)?;
        self.subranges.iter().try_for_each(|SubRange { lanes, range }| write!(formatter, "  L{:016X} {range}", lanes.0))
    }
}

//! Where each register is live, in terms of a listing's lines.
//!
//! Times count half lines: line N starts at 2N, and its instruction reads and writes at 2N + 1.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::listing::Listing;
use crate::analysis::{Analyses, LiveRange, LiveUnits, RegisterFile, Slot, Slots};
use crate::mir::{Function, Properties, Reg};
use crate::target::{LaneMask, PhysReg, RegClass, UnitSet};
use crate::verify;

pub struct Register {
    name: String,
    pub class: RegClass,
    pub lanes: Vec<Lane>,
}

/// A part of a register that lives and dies as one.
pub struct Lane {
    name: String,
    pub mask: LaneMask,
    /// Starts and ends in turn, ascending.
    pub bounds: Vec<usize>,
}

impl Register {
    fn bank(&self) -> &'static str {
        match RegisterFile::of(self.class) {
            RegisterFile::Sgpr => "sgpr",
            RegisterFile::Vgpr | RegisterFile::Either => "vgpr",
            RegisterFile::Agpr => "agpr",
        }
    }

    pub fn to_json(&self) -> Value {
        let lanes: Value = self
            .lanes
            .iter()
            .map(|lane| json!({ "name": lane.name, "width": lane.mask.dwords().max(1), "bounds": lane.bounds }))
            .collect();
        json!({ "name": self.name, "class": self.class.name(), "bank": self.bank(), "lanes": lanes })
    }
}

/// Empty for a function whose liveness is not defined.
pub fn of(function: &Function, listing: &Listing) -> Vec<Register> {
    let is_generic = function.first_without_class().is_some();
    if is_generic || !function.header.has(Properties::TRACKS_LIVENESS) || !verify::function(function).is_empty() {
        return Vec::new();
    }
    let mut registers = physical(function, listing);
    registers.extend(virtuals(function, listing));
    registers
}

fn virtuals(function: &Function, listing: &Listing) -> Vec<Register> {
    // Computing intervals changes flags and may rename registers, which later passes must not see.
    let mut copy = function.clone();
    let liveness = Analyses::default().take_liveness(&mut copy);
    let mut registers = Vec::new();
    for (reg, interval) in liveness.intervals.iter().filter(|(_, interval)| !interval.main.is_empty()) {
        let class = copy.class(reg);
        let mut parts: Vec<_> = interval.subranges.iter().map(|subrange| (subrange.lanes, &subrange.range)).collect();
        parts.extend(parts.is_empty().then_some((class.lanes(), &interval.main)));
        parts.retain(|(_, range)| !range.is_empty());
        parts.sort_by_key(|&(lanes, _)| lanes.0.trailing_zeros());
        let lane = |(lanes, range): (LaneMask, &LiveRange)| Lane {
            name: lane_name(class, lanes),
            mask: lanes,
            bounds: bounds(range, &liveness.slots, listing),
        };
        let written = copy.mentions(reg).find_map(|mention| function.inst(mention.inst).reg(mention.index));
        let name = function.spelling(written.map_or(Reg::NONE, |operand| operand.reg));
        registers.push(Register { name, class, lanes: parts.into_iter().map(lane).collect() });
    }
    registers
}

fn lane_name(class: RegClass, lanes: LaneMask) -> String {
    let indices = class.covering_indices(lanes).filter(|_| lanes != class.lanes()).unwrap_or_default();
    indices.iter().map(|index| index.name()).collect::<Vec<_>>().join(" ")
}

fn bounds(range: &LiveRange, slots: &Slots, listing: &Listing) -> Vec<usize> {
    let at_inst =
        |slot: Slot| slots.inst_at(slot).map(|inst| 2 * listing.line_of_inst[inst] + 1 + usize::from(slot.is_dead()));
    let start = |slot| at_inst(slot).unwrap_or_else(|| 2 * listing.lines_of_block[slots.block_at(slot)].0);
    let end = |slot| at_inst(slot).unwrap_or_else(|| 2 * listing.lines_of_block[slots.block_ending_at(slot)].1);
    range.segments.iter().flat_map(|segment| [start(segment.start), end(segment.end)]).collect()
}

/// One register for each allocatable dword, found by walking the function backward.
fn physical(function: &Function, listing: &Listing) -> Vec<Register> {
    let (mut changes, mut previous) = (BTreeMap::<PhysReg, Vec<usize>>::new(), UnitSet::EMPTY);
    let mut note = |live: &UnitSet, time: usize| {
        let changed = live
            .iter()
            .filter(|&unit| !previous.contains(unit))
            .chain(previous.iter().filter(|&unit| !live.contains(unit)));
        changed
            .filter(|unit| !unit.root().is_high_half())
            .for_each(|unit| changes.entry(unit.root()).or_default().push(time));
        previous.clone_from(live);
    };
    for block in function.blocks().collect::<Vec<_>>().into_iter().rev() {
        let mut live = LiveUnits(UnitSet::EMPTY);
        function.block(block).successors().iter().for_each(|&successor| live.add_live_ins(function, successor));
        note(&live.0, 2 * listing.lines_of_block[block].1);
        for inst in function.bundles(block).rev() {
            inst.bundle().collect::<Vec<_>>().into_iter().rev().for_each(|member| live.step_backward(member));
            note(&live.0, 2 * listing.line_of_inst[inst.id] + 1);
        }
    }
    note(&UnitSet::EMPTY, 0);
    let register = |(half, mut bounds): (PhysReg, Vec<usize>)| {
        let dword = half.supers().find(|reg| reg.size_bits() == 32).filter(|&reg| function.is_allocatable(reg))?;
        bounds.reverse();
        let class = dword.base_class()?;
        let lanes = vec![Lane { name: String::new(), mask: class.lanes(), bounds }];
        Some(Register { name: function.spelling(dword), class, lanes })
    };
    changes.into_iter().filter_map(register).collect()
}

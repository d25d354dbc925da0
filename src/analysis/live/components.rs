//! The parts of a live range between which no value flows, each of which can have a register of its own.

use super::{LiveInterval, LiveRange, Liveness, Slots, ValueId, access_slot};
use crate::mir::{Function, Mention, VirtReg};
use smallvec::SmallVec;

/// Disjoint sets of numbers.
pub struct Partition(Vec<usize>);

impl Partition {
    pub fn new(count: usize) -> Partition {
        Partition((0..count).collect())
    }

    /// The least member of a number's set.
    pub fn leader(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    pub fn join(&mut self, first: usize, second: usize) {
        let (first, second) = (self.leader(first), self.leader(second));
        self.0[first.max(second)] = first.min(second);
    }

    /// Numbers the sets in the order of their least members.
    pub fn into_components(mut self) -> Components {
        let mut count = 0;
        for member in 0..self.0.len() {
            let is_leader = self.0[member] == member;
            self.0[member] = if is_leader { count } else { self.0[self.0[member]] };
            count += usize::from(is_leader);
        }
        Components { of_member: self.0, count }
    }
}

pub struct Components {
    pub of_member: Vec<usize>,
    pub count: usize,
}

impl LiveRange {
    /// Groups the values: one belongs with those that meet in it, or that its instruction turns into it.
    pub fn components(&self, function: &Function, slots: &Slots) -> Components {
        let mut partition = Partition::new(self.defs.len());
        let last_used = self.values().next_back().map_or(0, |(value, _)| value.index());
        for (index, &def) in self.defs.iter().enumerate() {
            let mut join =
                |source: Option<ValueId>| source.into_iter().for_each(|source| partition.join(index, source.index()));
            match def {
                None => partition.join(index, last_used),
                Some(def) if def.is_base() => {
                    let predecessors = function.block(slots.block_at(def)).predecessors();
                    predecessors.iter().for_each(|&predecessor| join(self.value_before(slots.end(predecessor))));
                }
                Some(def) => join(self.value_before(def)),
            }
        }
        partition.into_components()
    }

    /// Deals the values, with their segments, out to `count` ranges.
    pub fn distribute(&self, count: usize, component_of: impl Fn(usize) -> usize) -> Vec<LiveRange> {
        let mut ranges = vec![LiveRange::default(); count];
        let deal = |(index, &def)| {
            let (component, defs) = (component_of(index), &mut ranges[component_of(index)].defs);
            defs.push(def);
            (component, ValueId::new(defs.len() - 1))
        };
        let homes: Vec<_> = self.defs.iter().enumerate().map(deal).collect();
        for segment in &self.segments {
            let (component, value) = homes[segment.value.index()];
            ranges[component].segments.push(super::Segment { value, ..*segment });
        }
        ranges
    }
}

impl Liveness {
    /// Gives each component of a register but the first a new register, and returns those.
    pub fn split_components(&mut self, function: &mut Function, reg: VirtReg) -> SmallVec<[VirtReg; 2]> {
        if self.intervals[reg].main.defs.len() < 2 {
            return SmallVec::new();
        }
        let Components { of_member, count } = self.intervals[reg].main.components(function, &self.slots);
        let new_regs: SmallVec<[_; 2]> = (1..count).map(|_| function.new_virt_reg_like(reg)).collect();
        if new_regs.is_empty() {
            return new_regs;
        }
        let whole = self.intervals.take(reg);
        for mention in function.all_mentions(reg).collect::<Vec<_>>() {
            let component = self.value_of(function, &whole.main, mention).map_or(0, |value| of_member[value.index()]);
            if component > 0 {
                function.set_reg(mention.inst, mention.index, new_regs[component - 1]);
            }
        }
        let mains = whole.main.distribute(count, |value| of_member[value]);
        let mut parts: Vec<_> =
            mains.into_iter().map(|main| LiveInterval { main, ..LiveInterval::default() }).collect();
        parts[0].weight = whole.weight;
        for subrange in &whole.subranges {
            let main_value = |value: usize| whole.main.value_at(subrange.range.defs[value]?);
            let ranges =
                subrange.range.distribute(count, |value| main_value(value).map_or(0, |main| of_member[main.index()]));
            for (part, range) in parts.iter_mut().zip(ranges).filter(|(_, range)| !range.is_empty()) {
                part.add_subrange(subrange.lanes, range);
            }
        }
        parts[0].subranges.reverse();
        std::iter::once(reg).chain(new_regs.clone()).zip(parts).for_each(|(reg, part)| self.intervals.put(reg, part));
        new_regs
    }

    /// The value of `range` that an operand reads or, if it reads none, writes.
    pub fn value_of(&self, function: &Function, range: &LiveRange, mention: Mention) -> Option<ValueId> {
        let inst = function.inst(mention.inst);
        match self.slots.find(inst.id) {
            None => range.query(self.slots.before(inst)).value_out(),
            Some(_) if mention.operand.reads() => range.value_before(access_slot(function, &self.slots, mention)),
            Some(slot) => range.query(slot).value_defined(),
        }
    }
}

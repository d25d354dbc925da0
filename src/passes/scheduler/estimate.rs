//! The pressure that guides each choice, at the top and at the bottom of what is left to schedule.
//!
//! It is llc's estimate, not the true count: a register weighs in full while any lane is live, and one that the region
//! does not name weighs nothing.

use super::graph::{Graph, Node};
use super::values::{Descent, Holder, Touch, UNIT_LANE, Values, Weight};
use super::zone::Side;
use crate::mir::Function;
use crate::target::{LaneMask, UnitSet};

#[derive(Clone, Copy, Default)]
struct State {
    weight: Weight,
    /// The lanes that are counted as live, by [`Side`].
    counted: [LaneMask; 2],
    /// The lanes that are truly live at the bottom.
    live_below: LaneMask,
    /// What to add, in weights, to the change that each of its readers makes.
    reader_correction: i32,
    /// A unit that is taken to be live everywhere.
    is_unseen: bool,
}

#[derive(Default)]
pub struct Estimate {
    registers: Vec<State>,
    descent: Descent,
    /// By [`Side`].
    pub pressure: [Weight; 2],
    /// For a node with only whole virtual registers: its change at the bottom, before corrections.
    simple_changes: Vec<Option<Weight>>,
    /// No node adds more than this.
    pub steepest: Weight,
}

#[inline]
fn add(total: &mut Weight, weight: Weight, times: i32) {
    *total = [total[0] + weight[0] * times, total[1] + weight[1] * times];
}

impl State {
    #[inline]
    fn defined(&self, touch: &Touch) -> LaneMask {
        if self.is_unseen { touch.meant } else { touch.meant & touch.produced }
    }

    /// A use counts all that is `live` before it, not just what it reads.
    #[inline]
    fn used(&self, touch: &Touch, live: LaneMask) -> LaneMask {
        match touch.is_use {
            false => LaneMask::NONE,
            true if self.is_unseen => UNIT_LANE,
            true => live,
        }
    }

    /// Steps the bottom up over a touch. Returns the change in weights, and the lanes that prove to be live out.
    #[inline]
    fn step_up(&mut self, touch: &Touch) -> (i32, LaneMask) {
        let passing = if self.is_unseen { LaneMask::NONE } else { self.live_below & !touch.written };
        self.live_below = self.live_below & !touch.written | touch.read;
        let (defined, used) = (self.defined(touch), self.used(touch, self.live_below));
        let counted = &mut self.counted[Side::Bottom as usize];
        let mut live_out = defined & !*counted;
        *counted &= !defined;
        let ends = defined.any() && counted.is_empty();
        let begins = used.any() && counted.is_empty();
        let change = i32::from(live_out.any()) - i32::from(ends) + i32::from(begins);
        live_out |= if begins { passing } else { LaneMask::NONE };
        *counted |= used;
        self.reader_correction += i32::from(ends) - i32::from(begins);
        (change, live_out)
    }
}

impl Estimate {
    pub fn reset(&mut self, function: &Function, graph: &Graph, values: &Values, seen_units: &UnitSet) {
        self.descent.reset(values);
        self.registers.clear();
        self.registers.extend(values.registers.iter().map(|register| State {
            weight: register.weight,
            live_below: register.at_exit,
            is_unseen: matches!(register.holder, Holder::Unit(unit) if !seen_units.contains(unit)),
            ..State::default()
        }));
        // One walk up finds what is counted as live at both ends. What is live out is collected in the top's place.
        for touch in (0..=graph.exit()).rev().flat_map(|node| values.of(node)) {
            let state = &mut self.registers[touch.register as usize];
            let (_, live_out) = state.step_up(touch);
            state.counted[Side::Top as usize] |= live_out;
        }
        self.pressure = Default::default();
        for (state, register) in self.registers.iter_mut().zip(&values.registers) {
            state.counted.swap(0, 1);
            state.live_below = register.at_exit;
            state.reader_correction = -i32::from(state.counted[Side::Bottom as usize].any());
            (0..2).for_each(|side| add(&mut self.pressure[side], state.weight, state.counted[side].any().into()));
        }
        self.note_simple_changes(function, graph, values);
        self.advance(values, graph.exit(), Side::Bottom);
    }

    fn note_simple_changes(&mut self, function: &Function, graph: &Graph, values: &Values) {
        self.simple_changes.clear();
        self.steepest = Weight::default();
        for (node, &inst) in graph.nodes().zip(&graph.insts) {
            let (mut change, mut total) = Default::default();
            for touch in values.of(node) {
                let state = &self.registers[touch.register as usize];
                add(&mut change, state.weight, i32::from(touch.is_use) - i32::from(state.defined(touch).any()));
                add(&mut total, state.weight, 1);
            }
            let mut explicit = function.inst(inst).regs().filter(|operand| !operand.is_implicit());
            let is_simple =
                !explicit.any(|operand| operand.reg.is_physical() || operand.is_def() && operand.sub.is_some());
            self.simple_changes.push(is_simple.then_some(change));
            self.steepest = [0, 1].map(|set| self.steepest[set].max(total[set]));
        }
    }

    /// From its first move on, a node's units are followed exactly. Returns whether that is news.
    pub fn note_move(&mut self, values: &Values, node: Node) -> bool {
        let see = |touch: &&Touch| std::mem::take(&mut self.registers[touch.register as usize].is_unseen);
        values.of(node).iter().filter(see).count() > 0
    }

    /// The pressure at a side if the node were placed there.
    #[inline]
    pub fn with(&self, values: &Values, node: Node, side: Side) -> Weight {
        let simple_change = self.simple_changes[node as usize].filter(|_| side == Side::Bottom);
        let mut pressure = self.pressure[side as usize];
        add(&mut pressure, simple_change.unwrap_or_default(), 1);
        for touch in values.of(node) {
            let state = &self.registers[touch.register as usize];
            let is_unit = || matches!(values.registers[touch.register as usize].holder, Holder::Unit(_));
            let (counted, defined) = (state.counted[side as usize], state.defined(touch));
            let change = if simple_change.is_some() {
                let is_corrected = touch.is_use && touch.meant.is_empty() && !is_unit();
                if is_corrected { state.reader_correction } else { 0 }
            } else if side == Side::Bottom {
                let used = state.used(touch, touch.read);
                let ends = counted.any() && defined.any() && !counted.overlaps(!defined | used);
                i32::from(counted.is_empty() && used.any()) - i32::from(ends)
            } else {
                let is_last_in_order = |&input: &u32| {
                    let value = &values.values[input as usize];
                    value.last_reader == node && !value.is_live_out
                };
                let ends_unit = || is_unit() && !state.is_unseen && values.inputs(touch).iter().any(is_last_in_order);
                let ends = counted.any() && (self.last_reads(values, touch).contains(counted) || ends_unit());
                i32::from(counted.is_empty() && defined.any()) - i32::from(ends)
            };
            add(&mut pressure, state.weight, change);
        }
        pressure
    }

    #[inline]
    fn last_reads(&self, values: &Values, touch: &Touch) -> LaneMask {
        let is_noticed = touch.is_use && !touch.is_read_early && !self.registers[touch.register as usize].is_unseen;
        if is_noticed { self.descent.last_reads(values, touch) } else { LaneMask::NONE }
    }

    pub fn advance(&mut self, values: &Values, node: Node, side: Side) {
        for touch in values.of(node) {
            let change = match side {
                Side::Top => self.step_down(values, touch),
                Side::Bottom => self.registers[touch.register as usize].step_up(touch).0,
            };
            add(&mut self.pressure[side as usize], self.registers[touch.register as usize].weight, change);
        }
    }

    fn step_down(&mut self, values: &Values, touch: &Touch) -> i32 {
        let ended = self.last_reads(values, touch);
        let state = &mut self.registers[touch.register as usize];
        let live = self.descent.live[touch.register as usize];
        let used = state.used(touch, live);
        let (before, defined) = (state.counted[Side::Top as usize], state.defined(touch));
        let between = (before | used) & !ended;
        state.counted[Side::Top as usize] = between | defined;
        self.descent.pass(values, touch);
        i32::from(before.is_empty() && used.any()) - i32::from(before.any() && ended.contains(before))
            + i32::from(between.is_empty() && defined.any())
    }
}

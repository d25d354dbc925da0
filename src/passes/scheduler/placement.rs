//! Carries a schedule out, or takes it back: moves the instructions and brings their flags up to date.

use super::graph::{Graph, Node};
use super::list::Move;
use super::region::Region;
use super::units::UnitRanges;
use super::values::{Descent, Holder, Values};
use crate::analysis::Slots;
use crate::mir::{Function, Inst, InstId, Place, RegFlags, RegOperand};
use crate::target::Opcode;
use rustc_hash::FxHashSet;

pub struct Placement<'a> {
    pub function: &'a mut Function,
    pub units: &'a mut UnitRanges,
    /// If given, each move takes a new slot, as in llc.
    pub slots: Option<&'a mut Slots>,
    pub region: Region,
    pub graph: &'a Graph,
    /// The region before scheduling, with its debug instructions.
    pub original: &'a [InstId],
    /// The instructions with a dead def of a part that moved up.
    pub risen: FxHashSet<InstId>,
}

fn has_dead_part(inst: Inst) -> bool {
    inst.defs().any(|def| def.is_dead() && def.sub.is_some())
}

impl Placement<'_> {
    fn move_to(&mut self, inst: InstId, place: Place, is_upward: bool) {
        if is_upward && has_dead_part(self.function.inst(inst)) {
            self.risen.insert(inst);
        }
        self.function.move_to(inst, place);
        if let Some(slots) = &mut self.slots {
            slots.release_bundle(self.function.inst(inst));
            slots.insert(self.function, inst);
        }
        self.clear_kills(inst);
        self.units.note_move(self.function, inst);
    }

    fn clear_kills(&mut self, inst: InstId) {
        self.function.set_flags_where(inst, RegFlags::KILL, false, RegOperand::is_kill);
    }

    pub fn carry_out(&mut self, moves: &[Move]) {
        let insts = &self.graph.insts;
        for &step in moves {
            match step {
                Move::Before(node, next) => {
                    let place = insts.get(next as usize).map_or(self.region.end(), |&next| Place::Before(next));
                    self.move_to(insts[node as usize], place, next < node);
                }
                Move::Overtake(node) => self.clear_kills(insts[node as usize]),
            }
        }
        self.return_debug_values();
    }

    pub fn take_back(&mut self) {
        let mut place = self.region.start(self.function);
        for &inst in &self.graph.insts {
            if place != Place::Before(inst) {
                self.move_to(inst, place, true);
            }
            place = self.function.after(inst);
        }
        self.return_debug_values();
    }

    /// Each follows the instruction that it followed before.
    fn return_debug_values(&mut self) {
        if self.original.len() == self.graph.insts.len() {
            return;
        }
        for (position, &inst) in self.original.iter().enumerate() {
            let view = self.function.inst(inst);
            if view.is_debug_value() || view.opcode() == Opcode::DBG_PHI {
                let previous = position.checked_sub(1).map(|previous| self.function.after(self.original[previous]));
                self.function.move_to(inst, previous.unwrap_or_else(|| self.region.start(self.function)));
            }
        }
    }

    /// Reads that sink below a dead def leave it as far up as if it had moved itself.
    fn note_final_defs(&mut self, values: &Values, descent: &mut Descent) {
        let insts = &self.graph.insts;
        if !insts.iter().any(|&inst| has_dead_part(self.function.inst(inst))) {
            return;
        }
        descent.reset(values);
        for (node, &inst) in insts.iter().enumerate() {
            for touch in values.of(node as Node) {
                descent.pass(values, touch);
                if touch.writes_part && descent.live[touch.register as usize].is_empty() {
                    self.risen.insert(inst);
                }
            }
        }
    }

    /// A def of a part is `undef` exactly if no other lane is live after it. One that rose to where other lanes are
    /// live is no longer `dead`.
    pub fn update_flags(&mut self, values: &Values, descent: &mut Descent, order: &[Node]) {
        self.note_final_defs(values, descent);
        descent.reset(values);
        for &node in order {
            let inst = self.graph.insts[node as usize];
            for touch in values.of(node) {
                let register = &values.registers[touch.register as usize];
                let Holder::Virtual(reg, _) = register.holder else { continue };
                if !register.is_written_in_parts {
                    continue;
                }
                descent.pass(values, touch);
                let is_alone = touch.meant.contains(descent.live[touch.register as usize]);
                let is_def = |operand: RegOperand| operand.is_def() && operand.reg == reg;
                if touch.writes_part {
                    let wants_undef = |def: RegOperand| is_alone && def.sub.is_some();
                    for on in [true, false] {
                        let must_change =
                            |def: RegOperand| is_def(def) && wants_undef(def) == on && def.is_undef() != on;
                        self.function.set_flags_where(inst, RegFlags::UNDEF, on, must_change);
                    }
                }
                if touch.writes_part && !is_alone && touch.meant.is_empty() && self.risen.contains(&inst) {
                    self.function.set_flags_where(inst, RegFlags::DEAD, false, is_def);
                }
            }
        }
    }
}

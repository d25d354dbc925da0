//! Takes the debug instructions out of a function, and works out how long what each says stays true.

use super::scopes::{self, Scopes};
use super::{DebugValues, Label, Span, Value, Variable};
use crate::analysis::{Liveness, Slot};
use crate::mir::{Function, Inst, InstId, Operand, Properties, Reg, RegOperand, SymbolKind, VirtReg};
use crate::target::Opcode;
use rustc_hash::FxHashMap;

pub(super) fn collect(function: &mut Function, liveness: &Liveness) -> DebugValues {
    let mut values = DebugValues::default();
    let debug = function.all_insts().filter(|inst| inst.is_debug() && !inst.is_inside_bundle());
    let mut taken: Vec<InstId> = debug.map(|inst| inst.id).collect();
    // Without debug information in the IR they describe nothing, and are just dropped.
    if function.ir().has_debug_info && !taken.is_empty() {
        let mut positions = FxHashMap::default();
        let mut previous: Option<(InstId, Slot)> = None;
        taken.retain(|&id| {
            let inst = function.inst(id);
            let in_run = previous.filter(|&(last, _)| inst.previous().is_some_and(|other| other.id == last));
            let before = in_run.map_or_else(|| liveness.slots.before(inst), |(_, before)| before);
            previous = Some((id, before));
            values.record(inst, before, liveness, &mut positions).is_some()
        });
        let mut scopes = None;
        for (position, variable) in values.variables.iter_mut().enumerate() {
            variable.extend_spans(function, liveness);
            if scopes::inlined_at(function, variable.origin).is_some() {
                scopes.get_or_insert_with(|| Scopes::compute(function, &liveness.slots)).trim(variable);
            }
            let locations = variable.spans.iter().flat_map(|span| span.value.regs());
            for reg in locations.filter_map(|location| location.reg.virt()) {
                let held = values.held_in.entry(reg).or_default();
                held.extend((held.last() != Some(&position)).then_some(position));
            }
        }
    }
    taken.into_iter().for_each(|inst| function.remove(inst));
    values
}

/// A variable's node, its fragment, and where it is inlined.
type Identity<'a> = (Operand, Option<&'a str>, Option<&'a str>);

impl DebugValues {
    /// Returns `None` for an instruction that has to stay where it is.
    fn record<'a>(
        &mut self,
        inst: Inst<'a>,
        before: Slot,
        liveness: &Liveness,
        positions: &mut FxHashMap<Identity<'a>, usize>,
    ) -> Option<()> {
        let (function, origin) = (inst.function, inst.origin());
        let slot = if liveness.slots.inst_at(before).is_some() { before.reg() } else { before };
        let inlined_at = scopes::inlined_at(function, origin);
        if let (Opcode::DBG_LABEL, &[node]) = (inst.opcode(), inst.operands()) {
            let mut here = self.labels.iter().rev().take_while(|label| label.slot == slot);
            if !here.any(|label| label.node == node && scopes::inlined_at(function, label.origin) == inlined_at) {
                self.labels.push(Label { node, origin, slot });
            }
            return Some(());
        }
        let (node, mut value) = read_value(inst).filter(|_| !function.header.has(Properties::DEBUG_INSTR_REF))?;
        let is_dead = |reg: VirtReg| liveness.intervals[reg].main.query(slot).value_out_or_dead.is_none();
        if value.regs().filter_map(|location| location.reg.virt()).any(is_dead) {
            value.locations.fill(RegOperand::read(Reg::NONE).into());
            value.is_indirect = false;
        }
        let is_nowhere = value.regs().any(|location| location.reg == Reg::NONE);
        value.is_nowhere = is_nowhere;
        let fragment = function.symbol_text(value.expression).split_once("DW_OP_LLVM_fragment").map(|parts| parts.1);
        let position = *positions.entry((node, fragment, inlined_at)).or_insert_with(|| {
            self.variables.push(Variable { node, origin, spans: Vec::new(), trimmed_starts: Vec::new() });
            self.variables.len() - 1
        });
        let spans = &mut self.variables[position].spans;
        spans.pop_if(|last| last.start == slot);
        spans.push(Span { start: slot, end: liveness.slots.next_moment(slot), value });
        Some(())
    }
}

fn read_value(inst: Inst) -> Option<(Operand, Value)> {
    let (node, expression, locations, is_indirect) = match (inst.opcode(), inst.operands()) {
        (Opcode::DBG_VALUE, [location, offset, node, expression]) => {
            (node, expression, std::slice::from_ref(location), offset.as_imm().is_some())
        }
        (Opcode::DBG_VALUE_LIST, [node, expression, locations @ ..]) => (node, expression, locations, false),
        _ => return None,
    };
    let (Operand::Symbol(SymbolKind::Metadata, _), &Operand::Symbol(_, expression)) = (node, expression) else {
        return None;
    };
    let plain =
        |&location: &Operand| location.as_reg().map_or(location, |reg| RegOperand::read(reg.reg).part(reg.sub).into());
    let locations = locations.iter().map(plain).collect();
    Some((*node, Value { opcode: inst.opcode(), locations, is_nowhere: false, is_indirect, expression }))
}

impl Variable {
    /// Lets each span last until the next, the end of its block, or the end of a value that it names.
    fn extend_spans(&mut self, function: &Function, liveness: &Liveness) {
        let mut stated = std::mem::take(&mut self.spans).into_iter().peekable();
        while let Some(span) = stated.next() {
            let block_end = liveness.slots.end(liveness.slots.block_at(span.start));
            let limit = stated.peek().map_or(block_end, |next| next.start.min(block_end));
            let mut next = Some(span);
            while let Some(mut span) = next {
                next = span.extend(function, liveness, limit, &self.spans);
                self.spans.push(span);
            }
        }
    }
}

impl Span {
    /// Returns the span that follows, if the values that end this one live on in copies.
    fn extend(&mut self, function: &Function, liveness: &Liveness, limit: Slot, earlier: &[Span]) -> Option<Span> {
        // A physical register is only known to hold the variable at the point where that is said.
        let is_physical = |location: &Operand| location.as_reg().is_some_and(|location| location.reg.is_physical());
        if self.value.is_nowhere || self.value.locations.iter().all(is_physical) {
            return None;
        }
        let start = self.start;
        let end_of = |location: RegOperand| Some(liveness.intervals[location.reg.virt()?].main.segment_at(start)?.end);
        self.end = self.value.regs().filter_map(end_of).fold(limit, Slot::min).max(self.end);
        let mut value = Some(self.value.clone()).filter(|_| self.end < limit)?;
        for ending in self.value.regs().filter(|&location| end_of(location) == Some(self.end)) {
            let copy = self.surviving_copy(function, liveness, ending.reg, earlier).filter(|_| ending.sub.is_none())?;
            value
                .locations
                .iter_mut()
                .filter(|location| **location == ending.into())
                .for_each(|location| *location = copy.into());
        }
        (value != self.value).then(|| Span { start: self.end, end: liveness.slots.next_moment(self.end), value })
    }

    /// The destination of a copy of `reg` that still holds the value when the span ends. As in llc, a copy above the
    /// span counts unless the variable is first said to be something else.
    fn surviving_copy(
        &self,
        function: &Function,
        liveness: &Liveness,
        reg: Reg,
        earlier: &[Span],
    ) -> Option<RegOperand> {
        let source = &liveness.intervals[reg.virt()?].main;
        let copies = function.uses(reg).filter(|read| read.operand.sub.is_none() && function.inst(read.inst).is_copy());
        copies.into_iter().find_map(|copy| {
            let (target, slot) = (function.inst(copy.inst).reg(0)?, liveness.slots.of(copy.inst));
            let range = &liveness.intervals[target.reg.virt()?].main;
            let next_span = earlier.get(earlier.partition_point(|span| span.end <= slot.early()));
            let survives = slot.early() < self.end
                && next_span.is_none_or(|span| span.value == self.value)
                && source.value_at(slot.early()) == source.value_at(self.start)
                && range.value_at(self.end)? == range.value_at(slot.reg())?;
            survives.then(|| RegOperand::read(target.reg).part(target.sub))
        })
    }
}

//! Writes debug instructions for the places that variables ended up in.

use super::{DebugValues, Span, Value, Variable};
use crate::analysis::{Slot, Slots};
use crate::mir::{
    BlockId, Function, Inst, InstId, NewInst, Operand, Place, Reg, RegOperand, Symbol, SymbolId, SymbolKind,
};
use crate::passes::allocation::Assignment;
use crate::target::{Opcode, PhysReg};
use rustc_hash::FxHashMap;

impl DebugValues {
    /// The code must have its physical registers, and `function` still its virtual ones.
    pub fn emit(self, function: &mut Function, slots: &Slots, assignment: &Assignment) {
        let mut places = Places { slots, known: FxHashMap::default() };
        let mut expressions = None;
        for mut variable in self.variables {
            let mut spans = std::mem::take(&mut variable.spans);
            // As in llc, pieces that end up in one place each get a statement.
            spans.dedup_by(|later, kept| {
                let continues = kept.end == later.start && kept.value == later.value;
                kept.end = if continues { later.end } else { kept.end };
                continues
            });
            spans.iter_mut().for_each(|span| span.value.settle(function, assignment, &mut expressions));
            spans.iter().for_each(|span| variable.emit(function, &mut places, span));
        }
        for label in self.labels {
            let place = places.after(function, label.slot);
            function.insert(place, NewInst::new(Opcode::DBG_LABEL).operand(label.node).origin(label.origin));
        }
    }
}

/// The function's symbols by their text, once one is looked for.
type Expressions = Option<FxHashMap<String, SymbolId>>;

fn intern(function: &mut Function, expressions: &mut Expressions, text: String) -> SymbolId {
    let symbols = || function.symbols.ids().rev().map(|symbol| (function.symbol_text(symbol).to_owned(), symbol));
    let known = expressions.get_or_insert_with(|| symbols().collect());
    *known.entry(text).or_insert_with_key(|text| function.symbols.push(Symbol { text: function.pool.add(text) }))
}

impl Value {
    /// Replaces each virtual register with its physical register, its stack slot, or nothing.
    fn settle(&mut self, function: &mut Function, assignment: &Assignment, expressions: &mut Expressions) {
        let mut homes = Vec::new();
        let mut new_position = |home| {
            homes.extend((!homes.contains(&home)).then_some(home));
            homes.iter().position(|&known| known == home).unwrap_or_default()
        };
        let positions: Vec<_> =
            self.locations.iter().map(|&location| new_position(home(function, location, assignment))).collect();
        if self.is_nowhere {
            homes.fill((RegOperand::read(Reg::NONE).into(), None));
        }
        self.locations = homes.iter().map(|home| home.0).collect();
        let offsets: Vec<_> = homes.iter().map(|home| home.1).collect();
        let is_in_memory = offsets.iter().any(Option::is_some);
        if is_in_memory || homes.len() < positions.len() {
            let text = self.adjusted_expression(function.symbol_text(self.expression), &positions, &offsets);
            self.expression = intern(function, expressions, text);
            self.is_indirect |= is_in_memory && self.opcode == Opcode::DBG_VALUE;
        }
    }

    /// Renumbers the arguments of an expression, and makes it load those that have an offset in a stack slot.
    fn adjusted_expression(&self, old: &str, positions: &[usize], offsets: &[Option<u32>]) -> String {
        let loading = |position: usize| {
            let offset = offsets.get(position).copied().flatten();
            let addition = offset.filter(|&offset| offset != 0).map(|offset| format!("DW_OP_plus_uconst, {offset}"));
            // A plain `DBG_VALUE` says by a flag that it loads once.
            let loads = offset.is_some() && (self.opcode == Opcode::DBG_VALUE_LIST || self.is_indirect);
            addition.into_iter().chain(loads.then(|| "DW_OP_deref".to_owned()))
        };
        let mut words: Vec<String> = loading(0).filter(|_| !old.contains("DW_OP_LLVM_arg")).collect();
        let old = old.trim_start_matches("!DIExpression(").trim_end_matches(')');
        for word in old.split(", ").filter(|word| !word.is_empty()) {
            let is_argument = words.last().is_some_and(|last| last == "DW_OP_LLVM_arg");
            match word.parse().ok().filter(|_| is_argument).and_then(|position: usize| positions.get(position)) {
                Some(&position) => words.extend(std::iter::once(position.to_string()).chain(loading(position))),
                None => words.push(word.to_owned()),
            }
        }
        format!("!DIExpression({})", words.join(", "))
    }
}

/// Where a location is after allocation and, if that is a stack slot, at which byte of it.
fn home(function: &Function, location: Operand, assignment: &Assignment) -> (Operand, Option<u32>) {
    let Some((reg, sub)) = location.as_reg().and_then(|held| Some((held.reg.virt()?, held.sub))) else {
        return (location, None);
    };
    match (assignment.physical(reg), assignment.slot(reg).filter(|&slot| !function.header.frame[slot].is_dead)) {
        (None, Some(slot)) => (Operand::Frame(slot), Some(if sub.is_some() { sub.offset_bits() / 8 } else { 0 })),
        (whole, _) => (RegOperand::read(whole.and_then(|whole| whole.part(sub)).unwrap_or(PhysReg::NONE)).into(), None),
    }
}

impl Variable {
    /// States the span's value in each of its blocks, and again after each write to one of its registers.
    fn emit(&self, function: &mut Function, places: &mut Places, span: &Span) {
        let slots = places.slots;
        let is_trimmed = self.trimmed_starts.binary_search(&span.start).is_ok();
        let mut start = slots.previous_entry(span.start).filter(|_| is_trimmed).unwrap_or(span.start);
        loop {
            let block_end = slots.end(slots.block_at(start));
            let mut place = Some(places.after(function, start));
            while let Some(at) = place {
                let inst = function.insert(at, self.statement(&span.value));
                place = after_next_write(function.inst(inst), slots, span);
            }
            if span.end <= block_end || Some(block_end) == slots.last() {
                return;
            }
            start = block_end;
        }
    }

    fn statement(&self, value: &Value) -> NewInst {
        let (inst, expression) = (NewInst::new(value.opcode), Operand::Symbol(SymbolKind::Metadata, value.expression));
        let operands = if value.opcode == Opcode::DBG_VALUE_LIST {
            [&[self.node, expression], &value.locations[..]].concat()
        } else {
            let offset = if value.is_indirect { Operand::Imm(0) } else { RegOperand::read(Reg::NONE).into() };
            vec![value.locations[0], offset, self.node, expression]
        };
        operands.into_iter().fold(inst.origin(self.origin), NewInst::operand)
    }
}

struct Places<'a> {
    slots: &'a Slots,
    /// By the instruction that they follow, so that a long run of debug instructions is passed only once.
    known: FxHashMap<InstId, Place>,
}

impl Places<'_> {
    /// After the last instruction at or before `slot`, and after the debug instructions that are there already.
    fn after(&mut self, function: &Function, slot: Slot) -> Place {
        let block: BlockId = self.slots.block_at(slot);
        let Some(inst) = self.slots.inst_up_to(slot) else {
            return function.place_after_prolog(function.start_of(block), true);
        };
        if function.inst(inst).is_terminator() {
            return function.before_terminators(block);
        }
        *self.known.entry(inst).or_insert_with(|| {
            let next = function.inst(inst).later().find(|inst| !inst.is_inside_bundle() && !inst.is_debug_or_probe());
            next.map_or(Place::End(block), |next| Place::Before(next.id))
        })
    }
}

fn after_next_write(statement: Inst, slots: &Slots, span: &Span) -> Option<Place> {
    let held = span.value.regs().filter_map(|location| location.reg.phys());
    held.clone().next()?;
    let is_in_span = |inst: &Inst| slots.find(inst.id).is_none_or(|slot| slot.is_earlier_inst(span.end));
    let mut inside = statement.later().take_while(|inst| !inst.is_terminator() && is_in_span(inst));
    let writes =
        |inst: &Inst| inst.defs().filter_map(|def| def.reg.phys()).any(|def| held.clone().any(|reg| def.contains(reg)));
    Some(statement.function.after(inside.find(writes)?.id)).filter(|place| matches!(place, Place::Before(_)))
}

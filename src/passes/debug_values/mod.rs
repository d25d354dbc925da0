//! Keeps track of where source variables are while registers are split, spilled and assigned.
//!
//! The debug instructions leave the function when allocation begins, so that they cannot affect it, and each variable
//! becomes a list of spans. The last rewriter writes new instructions from what the spans have become.

mod collect;
mod emit;
mod scopes;

use super::Context;
use crate::analysis::{LiveRange, Liveness, Slot};
use crate::mir::{Function, Operand, Origin, Properties, Reg, RegOperand, SymbolId, VirtReg};
use crate::target::Opcode;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What one `DBG_VALUE` or `DBG_VALUE_LIST` says.
#[derive(Clone, PartialEq)]
struct Value {
    opcode: Opcode,
    /// Registers have no flags.
    locations: SmallVec<[Operand; 1]>,
    /// Whether it named `$noreg`, or a register that was not live.
    is_nowhere: bool,
    is_indirect: bool,
    expression: SymbolId,
}

impl Value {
    fn regs(&self) -> impl Iterator<Item = RegOperand> + Clone + '_ {
        self.locations.iter().filter_map(|location| location.as_reg())
    }

    fn moved(&self, old: Reg, new: Reg) -> Value {
        let mut moved = self.clone();
        for location in &mut moved.locations {
            if let Operand::Reg(location) = location
                && location.reg == old
            {
                location.reg = new;
            }
        }
        moved
    }
}

#[derive(Clone)]
struct Span {
    start: Slot,
    end: Slot,
    value: Value,
}

/// A source variable, or a fragment of one, in one inlined copy of its function.
struct Variable {
    node: Operand,
    origin: Origin,
    /// Sorted and disjoint.
    spans: Vec<Span>,
    /// The starts of spans that were moved up to an instruction, and so hold before it and not only after.
    trimmed_starts: Vec<Slot>,
}

struct Label {
    node: Operand,
    origin: Origin,
    slot: Slot,
}

#[derive(Default)]
pub struct DebugValues {
    variables: Vec<Variable>,
    labels: Vec<Label>,
    /// The positions of the variables that may be in each register.
    held_in: FxHashMap<VirtReg, Vec<usize>>,
}

impl DebugValues {
    /// What an earlier pass left, or else what the function's debug instructions say. Hand it back to the handover.
    pub fn take(context: &mut Context, function: &mut Function, liveness: &Liveness) -> DebugValues {
        function.header.properties |= Properties::TRACKS_DEBUG_USER_VALUES;
        context.handover.take().unwrap_or_else(|| collect::collect(function, liveness))
    }

    /// Moves variables from `old` to each of `pieces` where that is live. Elsewhere they stay, and may be in its slot.
    pub fn follow_split(&mut self, old: VirtReg, pieces: &[VirtReg], liveness: &Liveness) {
        let Some(variables) = self.held_in.get(&old).cloned() else { return };
        for &piece in pieces {
            let range = &liveness.intervals[piece].main;
            let Some((first, last)) = range.segments.first().zip(range.segments.last()) else { continue };
            for &variable in &variables {
                let (spans, mut cut) = (&mut self.variables[variable].spans, Vec::new());
                let met = spans.partition_point(|span| span.end <= first.start)
                    ..spans.partition_point(|span| span.start < last.end);
                if !met.is_empty() {
                    spans[met.clone()].iter().for_each(|span| span.clone().cut(old, piece, range, &mut cut));
                    spans.splice(met, cut);
                    self.held_in.entry(piece).or_default().push(variable);
                }
            }
        }
    }
}

impl Span {
    fn cut(mut self, old: VirtReg, piece: VirtReg, range: &LiveRange, parts: &mut Vec<Span>) {
        let is_affected = self.value.regs().any(|location| location.reg == old);
        let segments = range.segments[range.find(self.start)..].iter();
        for segment in segments.take_while(|segment| is_affected && segment.start < self.end) {
            let (start, end) = (segment.start.max(self.start), segment.end.min(self.end));
            parts.extend((self.start < start).then(|| Span { end: start, ..self.clone() }));
            parts.push(Span { start, end, value: self.value.moved(old.into(), piece.into()) });
            self.start = end;
        }
        parts.extend((self.start < self.end).then_some(self));
    }
}

//! Why two functions are not known to be equivalent.

use super::program::{Program, Role};
use super::{AFTER, BEFORE, Pair};
use crate::diagnostic::{Diagnostic, Span};
use crate::mir::{BlockId, Function};

/// How many blocks at each end of a long path are named.
const PATH_ENDS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub message: String,
    /// The place in the first function's file, and that in the second's.
    pub spans: Pair<Option<Span>>,
    /// The instructions that make the two values on which a proof fell.
    pub origins: Pair<Option<Span>>,
    /// The blocks of the first function that a run passes on its way to the difference.
    pub path: Option<String>,
}

impl Finding {
    pub(super) fn new(message: impl Into<String>, spans: Pair<Option<Span>>) -> Finding {
        Finding { message: message.into(), spans, ..Finding::default() }
    }

    /// About one input of two effects. `message` gets a phrase that names the read.
    pub(super) fn of_input(
        programs: &Pair<Program>,
        effects: Pair<u32>,
        input: usize,
        message: impl FnOnce(String) -> String,
    ) -> Finding {
        let reads = [BEFORE, AFTER].map(|side| {
            let (program, effect) = (&programs[side], &programs[side].effects[effects[side] as usize]);
            (program.inst(effect.inst), program.sources[effect.sources.range()].get(input))
        });
        let spans = reads.map(|(inst, source)| {
            Some(source.and_then(|source| source.operand).map_or(inst.span(), |index| inst.operand_span(index.into())))
        });
        let (inst, source) = reads[BEFORE];
        let opcode = inst.opcode().name();
        let read = match source.and_then(|source| Some((usize::from(source.operand?), source.lane))) {
            Some((index, lane)) => match inst.reg(index) {
                Some(operand) if source.is_some_and(|source| source.role == Role::Name) => {
                    format!("the choice of `{}` in `{opcode}`", inst.function.spelling(operand.reg))
                }
                Some(operand) => {
                    let lane = u32::from(lane) + if operand.sub.is_some() { operand.sub.offset_bits() / 32 } else { 0 };
                    format!("lane sub{lane} of `{}` in `{opcode}`", inst.function.spelling(operand.reg))
                }
                None => format!("operand {index} of `{opcode}`"),
            },
            None => format!("the state that `{opcode}` runs in (exec, mode, stack pointer, saved registers, ordering)"),
        };
        Finding::new(message(read), spans)
    }

    pub(super) fn along(self, function: &Function, path: &[BlockId]) -> Finding {
        let mut labels: Vec<String> = path.iter().map(|&block| function.label(block)).collect();
        if labels.len() > 2 * PATH_ENDS + 1 {
            labels.splice(PATH_ENDS..labels.len() - PATH_ENDS, ["...".to_owned()]);
        }
        Finding { path: Some(labels.join(" -> ")), ..self }
    }

    /// For two functions that come from one text, as around a pass.
    pub fn in_one_file(&self, heading: &str) -> Diagnostic {
        let mut diagnostic = self.in_file(BEFORE, format!("{heading}: {}", self.message));
        diagnostic.span = diagnostic.span.or(self.spans[AFTER]);
        let other = self.origins[AFTER].filter(|&span| Some(span) != self.origins[BEFORE]);
        diagnostic.labels.extend(other.map(|span| (span, "after the pass it comes from here".to_owned())));
        diagnostic
    }

    /// The part of it that concerns one file, under `message`.
    pub fn in_file(&self, side: usize, message: String) -> Diagnostic {
        let mut diagnostic = Diagnostic { span: self.spans[side], ..Diagnostic::unlocated(message) };
        diagnostic.labels.extend(self.origins[side].map(|span| (span, "the value comes from here".to_owned())));
        diagnostic.help = self.path.as_ref().filter(|_| side == BEFORE).map(|path| format!("on the path {path}"));
        diagnostic
    }
}

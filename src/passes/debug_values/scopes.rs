//! Which instructions belong to each source scope. A variable of inlined code is only followed within its own.

use super::{Span, Variable};
use crate::analysis::{Slot, Slots};
use crate::mir::{Function, MetadataId, Origin};
use rustc_hash::FxHashMap;

/// Metadata may refer to itself, so no chain is followed further than this.
const MAX_DEPTH: usize = 1000;

/// The text of a node, given that or a reference to it.
fn node<'a>(function: &'a Function, text: &'a str) -> &'a str {
    let number = text.strip_prefix('!').and_then(|digits| digits.parse().ok());
    number.and_then(|number| function.module.metadata(MetadataId::new(number))).unwrap_or(text)
}

/// The value of a field that holds a reference, or a location that is written in place.
fn field<'a>(node: &'a str, key: &str) -> Option<&'a str> {
    let value = node.split_once(key)?.1.trim_start();
    if value.starts_with("!DILocation") { value.strip_suffix(')') } else { value.split([',', ')']).next() }
}

pub(super) fn inlined_at(function: &Function, origin: Origin) -> Option<&str> {
    field(node(function, function.text(origin.debug_location)), "inlinedAt:")
}

/// A block or function of the source, in one inlined copy.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Scope<'a> {
    reference: &'a str,
    inlined_at: Option<&'a str>,
}

impl<'a> Scope<'a> {
    fn of_location(function: &'a Function, location: &'a str) -> Option<Scope<'a>> {
        let location = node(function, location);
        Scope::new(function, field(location, "scope:")?, field(location, "inlinedAt:"))
    }

    /// A change of file within a block is not a scope of its own.
    fn new(function: &'a Function, reference: &'a str, inlined_at: Option<&'a str>) -> Option<Scope<'a>> {
        let outward = std::iter::successors(Some(reference), |inner| field(node(function, inner), "scope:"));
        let reference =
            outward.take(MAX_DEPTH).find(|scope| !node(function, scope).contains("!DILexicalBlockFile("))?;
        Some(Scope { reference, inlined_at })
    }

    fn parent(self, function: &'a Function) -> Option<Scope<'a>> {
        match node(function, self.reference) {
            block if block.contains("!DILexicalBlock(") => {
                Scope::new(function, field(block, "scope:")?, self.inlined_at)
            }
            _ => Scope::of_location(function, self.inlined_at?),
        }
    }
}

/// Instructions that follow each other and are all in one scope, or in those inside it.
struct Run {
    start: Slot,
    end: Slot,
    /// How many located instructions of the function come up to its end.
    located: usize,
}

pub(super) struct Scopes<'a> {
    function: &'a Function,
    runs: FxHashMap<Scope<'a>, Vec<Run>>,
}

impl<'a> Scopes<'a> {
    pub fn compute(function: &'a Function, slots: &Slots) -> Scopes<'a> {
        let (mut runs, mut located) = (FxHashMap::<_, Vec<Run>>::default(), 0);
        for block in function.blocks() {
            // An instruction without a location counts to the scope before it.
            let mut current = None;
            for inst in function.bundles(block).filter(|inst| !inst.is_meta()) {
                current = Scope::of_location(function, function.text(inst.origin().debug_location)).or(current);
                let slot = slots.of(inst.id);
                let start = if inst.previous().is_none() { slots.start(block) } else { slot };
                let end = slots.next_entry(slot).unwrap_or(slot);
                located += usize::from(current.is_some());
                for scope in std::iter::successors(current, |scope| scope.parent(function)).take(MAX_DEPTH) {
                    let runs = runs.entry(scope).or_default();
                    let continued = runs.pop_if(|last| last.located + 1 >= located);
                    runs.push(Run { start: continued.map_or(start, |run| run.start), end, located });
                }
            }
        }
        Scopes { function, runs }
    }

    /// Cuts each span that reaches into the variable's scope down to the parts that are in it.
    pub fn trim(&self, variable: &mut Variable) {
        let scope = Scope::of_location(self.function, self.function.text(variable.origin.debug_location));
        let Some(runs) = scope.and_then(|scope| self.runs.get(&scope)) else { return };
        for span in std::mem::take(&mut variable.spans) {
            let later = &runs[runs.partition_point(|run| run.end <= span.start)..];
            let met = &later[..later.partition_point(|run| run.start < span.end)];
            let Some(first) = met.first() else {
                variable.spans.push(span);
                continue;
            };
            variable.trimmed_starts.extend((span.start < first.start).then_some(first.start));
            let part =
                |run: &Run| Span { start: run.start.max(span.start), end: run.end.min(span.end), ..span.clone() };
            variable.spans.extend(met.iter().map(part));
        }
    }
}

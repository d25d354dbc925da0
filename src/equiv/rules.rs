//! The steps of a proof: what it takes for a value of the second function to refine one of the first.
//!
//! A claim about two values is about their latest instances, wherever both have been computed.

use super::alias::Overlaps;
use super::effects::Partners;
use super::evaluate::Evaluation;
use super::program::{EffectKind, Program};
use super::skeleton::Skeleton;
use super::value::{Graph, Kind, Node, Value, View};
use super::{AFTER, BEFORE, Pair};
use crate::analysis::{Dominators, Loops};
use crate::mir::BlockId;
use crate::target::Opcode;
use std::cell::OnceCell;

/// These can give any result, so they keep an undefined value undefined.
const PERMUTATIONS: [Opcode; 4] =
    [Opcode::V_NOT_B32_e32, Opcode::V_BFREV_B32_e32, Opcode::S_NOT_B32, Opcode::S_BREV_B32];

/// That the second value equals the first wherever the first is defined.
pub type Claim = Pair<Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Halves,
    /// Along each edge into a block, on the sides that have a phi there.
    Edges(Pair<bool>),
    /// For the active and for the inactive threads of this side's select.
    Threads(usize),
    /// The same operation on arguments that refine each other.
    Arguments,
    Commuted,
    /// The first value is undefined on every path.
    Undefined,
}

pub struct Facts<'a> {
    pub graph: &'a Graph,
    pub programs: &'a Pair<Program<'a>>,
    pub dominators: &'a Pair<Dominators>,
    pub evaluations: &'a Pair<Evaluation>,
    pub skeleton: &'a Skeleton,
    pub partners: &'a Partners,
    pub overlaps: Overlaps<'a>,
    pub loops: OnceCell<Pair<Loops>>,
}

impl Facts<'_> {
    /// Looks through what only gathers values, and drops what cannot matter.
    pub fn simplify(&self, mut value: Value, side: usize) -> Value {
        loop {
            let (kind, arguments) = (self.graph.kind(value), self.graph.arguments_of(value));
            let is_lost = |is_spill| is_spill && side == AFTER && value.view.contains(View::THINNED);
            value = match kind {
                Kind::Undefined => return Value::UNDEFINED,
                Kind::Halves if !value.half().is_empty() => {
                    let whole = Value { view: value.view - View::HALF, ..value };
                    whole.passed_to(arguments[usize::from(value.half() == View::HIGH)])
                }
                Kind::Lane { thread, is_spill } if thread == value.thread && !is_lost(is_spill) => {
                    arguments[1].with(value.half())
                }
                Kind::Lane { thread, .. } if value.is_one_thread() && thread != value.thread => {
                    value.passed_to(arguments[0])
                }
                _ if value.is_one_thread() || value.view.contains(View::ALL_THREADS) => return value,
                _ => return Value { view: value.view - View::THINNED, ..value },
            };
        }
    }

    /// The verdict on a simplified claim, if it needs no other.
    pub fn decide(&self, claim @ [before, after]: Claim) -> Option<bool> {
        let same_part = (before.output, before.thread, before.half()) == (after.output, after.thread, after.half());
        match claim.map(|value| self.graph.kind(value)) {
            [Kind::Undefined, _] => Some(true),
            [Kind::Constant(ours), Kind::Constant(theirs)] => Some(
                self.graph
                    .word(before)
                    .zip(self.graph.word(after))
                    .map_or(ours == theirs && same_part, |both| both.0 == both.1),
            ),
            [Kind::Effect(ours), Kind::Effect(theirs)] => {
                Some(self.partners.of_before[ours as usize] == theirs && same_part && self.keeps_threads(claim))
            }
            [Kind::Memory, Kind::Memory] => Some(self.node(before).depth == self.node(after).depth),
            _ => None,
        }
    }

    fn node(&self, value: Value) -> &Node {
        &self.graph.nodes[value.node]
    }

    /// The rules that might prove a claim, the likeliest first.
    pub fn candidates(&self, claim: Claim) -> &'static [Rule] {
        let [before, after] = claim.map(|value| self.node(value));
        match (before.kind, after.kind) {
            (Kind::Halves, _) | (_, Kind::Halves) if claim.iter().all(|value| value.half().is_empty()) => {
                &[Rule::Halves]
            }
            (Kind::Phi, Kind::Phi) if before.depth == after.depth => &[Rule::Edges([true, true])],
            (Kind::Phi, _) if before.depth > after.depth => &[Rule::Edges([true, false])],
            (_, Kind::Phi) if after.depth > before.depth => &[Rule::Edges([false, true]), Rule::Undefined],
            (Kind::Select, Kind::Select) => &[Rule::Arguments, Rule::Threads(BEFORE), Rule::Threads(AFTER)],
            (Kind::Select, _) => &[Rule::Threads(BEFORE)],
            (_, Kind::Select) => &[Rule::Threads(AFTER), Rule::Undefined],
            (Kind::Apply(_, Some(_)), Kind::Apply(..)) => &[Rule::Arguments, Rule::Commuted],
            _ => &[Rule::Arguments, Rule::Undefined],
        }
    }

    /// Adds the claims that `rule` reduces `claim` to. `None` if the rule does not apply.
    pub fn apply(&self, rule: Rule, claim: Claim, needs: &mut Vec<Claim>) -> Option<()> {
        let arguments = claim.map(|value| self.graph.arguments_of(value));
        let inner = |side: usize, index: usize| claim[side].passed_to(arguments[side][index]);
        match rule {
            Rule::Halves => needs.extend([View::LOW, View::HIGH].map(|half| claim.map(|value| value.with(half)))),
            Rule::Edges(has_phi) => {
                let rank = self.node(claim[if has_phi[BEFORE] { BEFORE } else { AFTER }]).depth;
                for edge in &self.skeleton.at(rank).edges {
                    needs.push(
                        [BEFORE, AFTER]
                            .map(|side| if has_phi[side] { inner(side, edge.input[side]) } else { claim[side] }),
                    );
                }
            }
            Rule::Threads(split) => {
                needs.extend([2, 3].map(|index| {
                    [BEFORE, AFTER].map(|side| if side == split { inner(side, index) } else { claim[side] })
                }))
            }
            Rule::Arguments | Rule::Commuted => self.same_operation(claim, rule == Rule::Commuted, needs)?,
            Rule::Undefined => match self.graph.kind(claim[BEFORE]) {
                Kind::Apply(opcode, _) if PERMUTATIONS.contains(&opcode) && claim[BEFORE].output == 0 => {
                    needs.push([*arguments[BEFORE].first()?, Value::UNDEFINED]);
                }
                Kind::Sample => needs.push([inner(BEFORE, 0), Value::UNDEFINED]),
                Kind::Phi | Kind::Select if !claim[AFTER].is_undefined() => {
                    needs.push([claim[BEFORE], Value::UNDEFINED])
                }
                _ => return None,
            },
        }
        Some(())
    }

    fn same_operation(&self, claim @ [before, after]: Claim, is_commuted: bool, needs: &mut Vec<Claim>) -> Option<()> {
        let [ours, theirs] = claim.map(|value| self.graph.arguments_of(value));
        let pairs = |range: std::ops::Range<usize>| range.map(|index| [ours[index], theirs[index]]);
        let viewed = |index: usize| [before.passed_to(ours[index]), after.passed_to(theirs[index])];
        require(ours.len() == theirs.len())?;
        let kinds = claim.map(|value| self.graph.kind(value));
        if kinds == [Kind::Select; 2] {
            needs.extend(pairs(0..2).chain([viewed(2), viewed(3)]));
            return Some(());
        }
        require(self.keeps_threads(claim))?;
        if kinds == [Kind::Sample; 2] {
            needs.push([ours[0].with(before.half()), theirs[0].with(after.half())]);
            return require(before.thread == after.thread && self.is_sampled_alike(claim));
        }
        require((before.output, before.thread, before.half()) == (after.output, after.thread, after.half()))?;
        let mut first = 0;
        match kinds {
            [Kind::Apply(opcode, Some((left, right))), Kind::Apply(other, Some(widths))] if is_commuted => {
                require(opcode == other && widths == (right, left))?;
                let (left, right) = (usize::from(left), usize::from(right));
                first = left + right;
                needs.extend((0..first).map(|index| [ours[index], theirs[(index + right) % first]]));
            }
            [Kind::Apply(opcode, _), Kind::Apply(other, _)] => require(opcode == other && !is_commuted)?,
            [Kind::Load(opcode, preceding), Kind::Load(other, others)] if opcode == other => {
                needs.push(self.same_memory(claim, [preceding, others])?);
            }
            [Kind::Lane { thread, .. }, Kind::Lane { thread: other, .. }] => require(thread == other)?,
            // A thread that reads its own bit outside of any gap took part in both comparisons.
            [Kind::Ballot { is_in_gap: false }, Kind::Ballot { is_in_gap: false }]
                if before.view.contains(View::OWN_BIT) =>
            {
                first = 2;
            }
            [Kind::Ballot { .. }, Kind::Ballot { .. }] => {}
            _ => return None,
        }
        needs.extend(pairs(first..ours.len()));
        Some(())
    }

    /// Whether the second value still has the inactive threads that the first has and its reader sees.
    fn keeps_threads(&self, claim: Claim) -> bool {
        let has_all = |value: Value| self.node(value).is_whole_wave && !value.view.contains(View::THINNED);
        let is_needed = claim[BEFORE].view.contains(View::ALL_THREADS) || claim[BEFORE].is_one_thread();
        !(is_needed && has_all(claim[BEFORE])) || has_all(claim[AFTER])
    }

    fn blocks(&self, claim: Claim) -> Option<Pair<BlockId>> {
        let block = |side: usize| Some(self.programs[side].inst(self.node(claim[side]).inst?).block());
        Some([block(BEFORE)?, block(AFTER)?])
    }

    /// The rank that the two blocks share.
    fn shared_rank(&self, blocks: Pair<BlockId>) -> Option<u32> {
        let [ours, theirs] = [BEFORE, AFTER].map(|side| self.skeleton.ranks[side][blocks[side]]);
        (ours == theirs && ours != 0).then_some(ours)
    }

    /// Threads leave a divergent loop in different rounds, so a scalar that varies in it must be read on the same side
    /// of its exits.
    fn is_sampled_alike(&self, claim: Claim) -> bool {
        let Some(blocks) = self.blocks(claim) else { return false };
        let depth = self.node(claim[BEFORE]).depth.min(self.node(claim[AFTER]).depth);
        if depth == 0 || self.shared_rank(blocks).is_some() {
            return true;
        }
        let compute = |side: usize| Loops::compute(self.programs[side].function, &self.dominators[side]);
        let loops = self.loops.get_or_init(|| [BEFORE, AFTER].map(compute));
        let origin = self.skeleton.at(depth).blocks;
        let changes_exec = |block: &BlockId| !self.evaluations[BEFORE].exec_writes[*block].is_empty();
        loops[BEFORE].around(origin[BEFORE]).zip(loops[AFTER].around(origin[AFTER])).all(|(ours, theirs)| {
            loops[BEFORE].contains(ours, blocks[BEFORE]) == loops[AFTER].contains(theirs, blocks[AFTER])
                || !loops[BEFORE][ours].blocks.iter().any(changes_exec)
        })
    }

    /// The claim on memory under which two loads read the same.
    fn same_memory(&self, claim: Claim, preceding: Pair<u32>) -> Option<Claim> {
        let blocks = self.blocks(claim)?;
        let values = [BEFORE, AFTER].map(|side| &self.evaluations[side].blocks[blocks[side]]);
        if let Some(rank) = self.shared_rank(blocks) {
            let (program, load) = (&self.programs[BEFORE], self.node(claim[BEFORE]).inst?);
            let is_harmless = |number: usize| {
                let (effect, load) = (&program.effects[number], program.inst(load));
                let store = program.inst(effect.inst);
                let (earlier, later) = if number < preceding[BEFORE] as usize { (store, load) } else { (load, store) };
                match effect.kind {
                    EffectKind::Store => !self.overlaps.are_possible(earlier, later),
                    kind => matches!(kind, EffectKind::Export { .. } | EffectKind::Idle),
                }
            };
            require(self.partners.passed(self.programs, (rank, blocks), preceding).all(is_harmless))?;
            return Some(values.map(|values| values.memory_at_start));
        }
        let memory = |side: usize| {
            let effects = self.programs[side].blocks[blocks[side]].effects.range();
            let mut later = self.programs[side].effects[preceding[side] as usize..effects.end].iter();
            if preceding[side] as usize == effects.start {
                return Some(values[side].memory_at_start);
            }
            later.all(|effect| !effect.kind.may_write_memory()).then_some(values[side].memory_at_end)
        };
        Some([memory(BEFORE)?, memory(AFTER)?])
    }
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

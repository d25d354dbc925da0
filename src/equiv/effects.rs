//! Pairs the effects of the two functions, and checks that those which trade places are independent.

use super::alias::Overlaps;
use super::program::{Effect, EffectKind, Program};
use super::skeleton::Skeleton;
use super::{AFTER, BEFORE, Finding, Pair};
use crate::mir::{BlockId, Inst};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

pub struct Partners {
    /// For each effect of the first function, its number in the second.
    pub of_before: Vec<u32>,
    /// By rank: how far any effect of the block has moved.
    furthest_move: Vec<usize>,
}

impl Partners {
    pub fn new(programs: &Pair<Program>, skeleton: &Skeleton, overlaps: &Overlaps) -> Result<Partners, Finding> {
        let mut partners =
            Partners { of_before: vec![u32::MAX; programs[BEFORE].effects.len()], furthest_move: vec![0] };
        for matched in &skeleton.matched {
            let effects = [BEFORE, AFTER].map(|side| programs[side].effects_of(matched.blocks[side]));
            let places = by_key(effects).map_or_else(|| in_order(programs, matched.blocks), Ok)?;
            let furthest = places.iter().enumerate().map(|(from, &to)| from.abs_diff(to)).max().unwrap_or(0);
            check_swaps(programs, effects, &places, furthest, overlaps)?;
            let starts = [BEFORE, AFTER].map(|side| programs[side].blocks[matched.blocks[side]].effects.range().start);
            for (from, to) in places.into_iter().enumerate() {
                partners.of_before[starts[BEFORE] + from] = (starts[AFTER] + to) as u32;
            }
            partners.furthest_move.push(furthest);
        }
        Ok(partners)
    }

    /// The numbers of the effects of the first function that a load passes, given how many effects precede it in each function.
    pub fn passed<'a>(
        &'a self,
        programs: &'a Pair<Program>,
        (rank, blocks): (u32, Pair<BlockId>),
        preceding: Pair<u32>,
    ) -> impl Iterator<Item = usize> {
        let ranges = [BEFORE, AFTER].map(|side| programs[side].blocks[blocks[side]].effects.range());
        let [from, to] = [BEFORE, AFTER].map(|side| preceding[side] as usize - ranges[side].start);
        let (slack, start) = (self.furthest_move[rank as usize], ranges[BEFORE].start);
        let nearby = start + from.min(to).saturating_sub(slack)..ranges[BEFORE].end.min(start + from.max(to) + slack);
        let is_passed =
            move |&effect: &usize| (effect < preceding[BEFORE] as usize) != (self.of_before[effect] < preceding[AFTER]);
        nearby.filter(is_passed)
    }
}

/// Where each effect of a block has gone, if each key occurs equally often and the order has changed.
fn by_key([before, after]: Pair<&[Effect]>) -> Option<Vec<usize>> {
    if before.len() != after.len() || before.iter().zip(after).all(|(ours, theirs)| ours.key == theirs.key) {
        return None;
    }
    let mut places: FxHashMap<u64, VecDeque<usize>> = FxHashMap::default();
    after.iter().enumerate().for_each(|(place, effect)| places.entry(effect.key).or_default().push_back(place));
    let place_of =
        |effect: &Effect| places.get_mut(&effect.key)?.pop_front().filter(|&at| after[at].opcode == effect.opcode);
    before.iter().map(place_of).collect()
}

fn in_order(programs: &Pair<Program>, blocks: Pair<BlockId>) -> Result<Vec<usize>, Finding> {
    let effects = [BEFORE, AFTER].map(|side| programs[side].effects_of(blocks[side]));
    let count = effects[BEFORE].len().max(effects[AFTER].len());
    let opcodes = |place: usize| effects.map(|effects| effects.get(place).map(|effect| (effect.opcode, effect.kind)));
    let Some(place) = (0..count).find(|&place| opcodes(place)[BEFORE] != opcodes(place)[AFTER]) else {
        return Ok((0..count).collect());
    };
    let span = |side: usize| match effects[side].get(place) {
        Some(effect) => programs[side].inst(effect.inst).span(),
        None => programs[side].function.block(blocks[side]).span,
    };
    Err(Finding::new("the two blocks do not have the same effects", [BEFORE, AFTER].map(|side| Some(span(side)))))
}

fn check_swaps(
    programs: &Pair<Program>,
    effects: Pair<&[Effect]>,
    places: &[usize],
    furthest: usize,
    overlaps: &Overlaps,
) -> Result<(), Finding> {
    let program = &programs[BEFORE];
    for (first, earlier) in effects[BEFORE].iter().enumerate() {
        let nearby = (first + 1..places.len()).take(2 * furthest);
        for later in nearby.filter(|&second| places[second] < places[first]).map(|second| &effects[BEFORE][second]) {
            let kinds = (earlier.kind, later.kind);
            let (earlier, later) = (program.inst(earlier.inst), program.inst(later.inst));
            let is_access = |inst: Inst| !inst.memory().is_empty() && !inst.has_side_effects() && !inst.is_call();
            let are_independent = match kinds {
                (EffectKind::Store, EffectKind::Store) => !overlaps.are_possible(earlier, later),
                (EffectKind::Idle, other) | (other, EffectKind::Idle) => other != EffectKind::Branch,
                (EffectKind::Export { .. }, EffectKind::Export { .. }) => kinds.0 != kinds.1,
                (EffectKind::Export { .. }, _) => is_access(later),
                (_, EffectKind::Export { .. }) => is_access(earlier),
                _ => false,
            };
            if !are_independent {
                let moved = programs[AFTER].inst(effects[AFTER][places[first]].inst);
                let message = format!(
                    "`{}` now comes after a `{}` that may depend on it",
                    earlier.opcode().name(),
                    later.opcode().name()
                );
                return Err(Finding::new(message, [Some(earlier.span()), Some(moved.span())]));
            }
        }
    }
    Ok(())
}

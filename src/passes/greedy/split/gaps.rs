//! Splitting within one block: finds the run of accesses that would be heavy enough to evict what is between them.

use super::editor::{Editor, Mode};

use super::uses::{UseBlock, Uses};
use crate::analysis::Slot;
use crate::mir::VirtReg;
use crate::passes::allocation::gallop;
use crate::passes::greedy::State;
use crate::passes::greedy::choices::Choices;
use crate::passes::greedy::queue::Stage;
use crate::passes::greedy::vacancy::UnitCache;
use crate::passes::greedy::weights::density;
use crate::target::{PhysReg, RegUnit};

/// A later candidate must win by more than rounding.
const HYSTERESIS: f32 = 2007.0 / 2048.0;

/// Runs of more gaps are not weighed in advance.
const LONG_RUN: usize = 16;

/// The accesses from `first` to `last`, by position.
#[derive(Clone, Copy)]
struct Run {
    first: usize,
    last: usize,
}

/// One for each gap between two accesses.
type Weights = Vec<f32>;

/// The ends are also held as numbers, which stay the same during a search.
struct GapSpan {
    slots: (Slot, Slot),
    start: u32,
    end: u32,
    /// Where the next gap's first access is.
    next: u32,
}

struct Search<'a> {
    uses: &'a Uses,
    stretch: UseBlock,
    frequency: f32,
    /// Whether the new piece must have fewer gaps than the parent.
    must_shrink: bool,
    /// No piece that spans the gap weighs more, so it does not matter by how much an obstacle there is heavier.
    ceilings: Weights,
    /// What lies in these is in the way of each gap. One that overlaps an access counts on both sides.
    spans: Vec<GapSpan>,
    /// Of what is in the register at hand.
    heaviest: Weights,
    /// Where each recent unit's weights start in `weighed`.
    of_unit: UnitCache<usize>,
    weighed: Weights,
    best: Option<Run>,
    best_margin: f32,
}

pub fn split_in_block(state: &mut State, uses: &Uses, choices: &Choices) -> Option<Vec<VirtReg>> {
    let (&[stretch], 3..) = (&uses.blocks[..], uses.slots.len()) else { return None };
    let frequency = state.frequencies[stretch.block].0 as f32 * (1.0 / state.frequencies.entry().0 as f32);
    let mut search = Search {
        uses,
        stretch,
        frequency,
        ceilings: vec![0.0; uses.slots.len() - 1],
        spans: gap_spans(state, &uses.slots, stretch),
        of_unit: UnitCache::default(),
        weighed: Vec::with_capacity(uses.slots.len() * choices.order().len()),
        must_shrink: state.progress.stage(uses.reg) >= Stage::SplitSmaller,
        heaviest: vec![0.0; uses.slots.len() - 1],
        best: None,
        best_margin: 0.0,
    };
    search.set_ceilings();
    let gaps_with_calls = gaps_with_calls(state, &uses.slots);
    for physical in choices.iter() {
        if !search.weigh_gaps(state, physical) {
            continue;
        }
        if state.allocation.matrix.is_clobbered(state.function, &state.liveness, uses.reg, physical) {
            gaps_with_calls.iter().for_each(|&gap| search.heaviest[gap] = f32::INFINITY);
        }
        search.scan();
    }
    let run = search.best?;
    state.explain(uses.reg, |_| format!("is split around {} of its accesses", run.last - run.first + 1));
    state.journal.count("live ranges split within a block");
    let mut editor = Editor::new(state, uses.reg, Mode::Disjoint);
    let middle = editor.open();
    let (start, end) = (editor.enter_before(middle, uses.slots[run.first]), editor.leave_after(uses.slots[run.last]));
    editor.owners.give(start, end, middle);
    let pieces = editor.finish();
    for &(reg, _) in pieces.iter().filter(|&&(_, piece)| piece == middle && !search.is_smaller(run)) {
        state.progress.set_stage(reg, Stage::SplitSmaller);
    }
    Some(pieces.into_iter().map(|(reg, _)| reg).collect())
}

fn gap_spans(state: &State, accesses: &[Slot], stretch: UseBlock) -> Vec<GapSpan> {
    let span = |gap: usize| {
        let start = if gap > 0 || stretch.live_in { accesses[gap].base() } else { stretch.first };
        let (end, next) = match accesses[gap + 1].dead() {
            end if gap + 2 < accesses.len() => (state.liveness.slots.next_moment(end), end.base().number()),
            end => (if stretch.live_out { end } else { stretch.last }, u32::MAX),
        };
        GapSpan { slots: (start, end), start: start.number(), end: end.number(), next }
    };
    (0..accesses.len() - 1).map(span).collect()
}

/// A call that is an access counts for the gaps on both sides, unless it is the last access.
fn gaps_with_calls(state: &State, accesses: &[Slot]) -> Vec<usize> {
    let masks = &state.liveness.masks;
    let has_call = |&gap: &usize| {
        let next = masks.get(masks.partition_point(|&(slot, _)| slot.is_earlier_inst(accesses[gap])));
        let end = accesses[gap + 1];
        next.is_some_and(|&(call, _)| call.is_earlier_inst(end) || call.is_same_inst(end) && gap + 2 < accesses.len())
    };
    (0..accesses.len() - 1).filter(has_call).collect()
}

impl Search<'_> {
    fn set_ceilings(&mut self) {
        let (gaps, slots) = (self.ceilings.len(), &self.uses.slots);
        for first in 0..gaps {
            let end = gaps.min(first + LONG_RUN);
            // A longer run has such a stretch around each of its gaps, and at most all accesses and two copies.
            let of_longer = density(self.frequency * (gaps + 3) as f32, slots[first].distance_to(slots[end]) as u32);
            let mut ceiling = if gaps > LONG_RUN && end == first + LONG_RUN { of_longer } else { 0.0 };
            for last in (first + 1..=end).rev() {
                ceiling = self.weight(Run { first, last }).map_or(ceiling, |weight| weight.max(ceiling));
                self.ceilings[last - 1] = self.ceilings[last - 1].max(ceiling);
            }
        }
    }

    /// Returns whether some gap is light enough for a run that beats the best so far.
    fn weigh_gaps(&mut self, state: &mut State, physical: PhysReg) -> bool {
        state.allocation.matrix.units(physical).for_each(|unit| state.examine(unit));
        state.allocation.matrix.units(physical).enumerate().all(|(position, unit)| {
            let start = self.of_unit.get(unit).copied().unwrap_or_else(|| self.weigh_unit(state, unit));
            let mut has_hope = false;
            for ((heaviest, &weight), &ceiling) in
                self.heaviest.iter_mut().zip(&self.weighed[start..]).zip(&self.ceilings)
            {
                *heaviest = if position == 0 || weight > *heaviest { weight } else { *heaviest };
                has_hope |= (ceiling * HYSTERESIS >= *heaviest) & (ceiling - *heaviest > self.best_margin);
            }
            has_hope
        })
    }

    /// Returns where its weights start.
    fn weigh_unit(&mut self, state: &State, unit: RegUnit) -> usize {
        let (occupants, named) = (state.allocation.matrix.occupants(unit), state.named_range(unit));
        let (start, mut left) = (self.weighed.len(), &occupants[occupants.find(self.spans[0].slots.0)..]);
        self.weighed.extend(self.spans.iter().zip(&self.ceilings).map(|(span, &ceiling)| {
            if named.is_some_and(|range| range.overlaps_span(span.slots.0, span.slots.1)) {
                return f32::INFINITY;
            }
            left = &left[gallop(left, |occupant| occupant.end.number() <= span.start)..];
            let mut heaviest = 0.0;
            for occupant in left.iter().take_while(|occupant| occupant.start.number() < span.end) {
                heaviest = if occupant.weight > heaviest { occupant.weight } else { heaviest };
                // As in llc, once one reaches into the next gap, the later ones count only there.
                if heaviest > ceiling || occupant.end.number() > span.next {
                    break;
                }
            }
            heaviest
        }));
        *self.of_unit.put(unit, start)
    }

    /// How many copies a piece for `run` needs.
    fn copies(&self, run: Run) -> usize {
        usize::from(run.first != 0 || self.stretch.live_in)
            + usize::from(run.last != self.heaviest.len() || self.stretch.live_out)
    }

    fn is_smaller(&self, run: Run) -> bool {
        run.last - run.first + self.copies(run) < self.heaviest.len()
    }

    /// Of a piece for `run`, if there may be one.
    #[inline]
    fn weight(&self, run: Run) -> Option<f32> {
        let (copies, slots) = (self.copies(run), &self.uses.slots);
        let size = slots[run.first].distance_to(slots[run.last]) as u32 + copies as u32 * Slot::SPACING;
        let weight = density(self.frequency * (run.last - run.first + copies + 1) as f32, size);
        (copies > 0 && (!self.must_shrink || self.is_smaller(run))).then_some(weight)
    }

    /// Slides a run over the accesses. It grows while its piece could evict all in its way, and otherwise shrinks.
    fn scan(&mut self) {
        let (mut run, mut heaviest) = (Run { first: 0, last: 1 }, self.heaviest[0]);
        while self.copies(run) > 0 {
            if !self.consider(run, heaviest) {
                run.first += 1;
                if self.heaviest[run.first - 1] >= heaviest {
                    heaviest = self.heaviest[run.first..run.last].iter().copied().fold(0.0, f32::max);
                }
                if run.first < run.last {
                    continue;
                }
            }
            let Some(&next) = self.heaviest.get(run.last) else { return };
            (heaviest, run.last) = (heaviest.max(next), run.last + 1);
        }
    }

    /// Returns whether a piece for `run` would outweigh `heaviest`, and remembers it if none did by more.
    fn consider(&mut self, run: Run, heaviest: f32) -> bool {
        let Some(weight) = self.weight(run).filter(|_| heaviest != f32::INFINITY) else { return false };
        let wins = weight * HYSTERESIS >= heaviest;
        if wins && weight - heaviest > self.best_margin {
            (self.best, self.best_margin) = (Some(run), HYSTERESIS * (weight - heaviest));
        }
        wins
    }
}

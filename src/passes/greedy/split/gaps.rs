//! Splitting within one block: finds the run of accesses that would be heavy enough to evict what is between them.

use super::editor::{Editor, Mode};

use super::uses::{UseBlock, Uses};
use crate::analysis::Slot;
use crate::mir::VirtReg;
use crate::passes::greedy::State;
use crate::passes::greedy::choices::Choices;
use crate::passes::greedy::queue::Stage;
use crate::passes::greedy::vacancy::UnitCache;
use crate::passes::greedy::weights::density;
use crate::target::{PhysReg, RegUnit};
use smallvec::SmallVec;

/// A later candidate must win by more than rounding.
const HYSTERESIS: f32 = 2007.0 / 2048.0;

/// The accesses from `first` to `last`, by position.
#[derive(Clone, Copy)]
struct Run {
    first: usize,
    last: usize,
}

/// One for each gap between two accesses.
type Weights = SmallVec<[f32; 8]>;

struct Search<'a> {
    uses: &'a Uses,
    stretch: UseBlock,
    frequency: f32,
    /// Whether the new piece must have fewer gaps than the parent.
    must_shrink: bool,
    /// No piece that spans the gap weighs more, so it does not matter by how much an obstacle there is heavier.
    ceilings: Weights,
    /// What lies in these is in the way of each gap. One that overlaps an access counts on both sides.
    spans: Vec<(Slot, Slot)>,
    /// Of what is in the register at hand.
    heaviest: Weights,
    of_unit: UnitCache<Weights>,
    best: Option<Run>,
    best_margin: f32,
}

pub fn split_in_block(state: &mut State, uses: &Uses, choices: &Choices) -> Option<Vec<VirtReg>> {
    let (&[stretch], 3..) = (&uses.blocks[..], uses.slots.len()) else { return None };
    let frequency = state.frequencies[stretch.block].0 as f32 * (1.0 / state.frequencies.entry().0 as f32);
    let ceiling = |gap: &[Slot]| density(frequency * (uses.slots.len() + 2) as f32, gap[0].distance_to(gap[1]) as u32);
    let mut search = Search {
        uses,
        stretch,
        frequency,
        ceilings: uses.slots.windows(2).map(ceiling).collect(),
        spans: gap_spans(state, &uses.slots, stretch),
        of_unit: UnitCache::default(),
        must_shrink: state.progress.stage(uses.reg) >= Stage::SplitSmaller,
        heaviest: smallvec::smallvec![0.0; uses.slots.len() - 1],
        best: None,
        best_margin: 0.0,
    };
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

fn gap_spans(state: &State, accesses: &[Slot], stretch: UseBlock) -> Vec<(Slot, Slot)> {
    let span = |gap: usize| {
        let start = if gap > 0 || stretch.live_in { accesses[gap].base() } else { stretch.first };
        match accesses[gap + 1].dead() {
            end if gap + 2 < accesses.len() => (start, state.liveness.slots.next_moment(end)),
            end => (start, if stretch.live_out { end } else { stretch.last }),
        }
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
    /// Returns whether some gap is light enough for a run that beats the best so far.
    fn weigh_gaps(&mut self, state: &mut State, physical: PhysReg) -> bool {
        state.allocation.matrix.units(physical).for_each(|unit| state.examine(unit));
        self.heaviest.fill(0.0);
        state.allocation.matrix.units(physical).all(|unit| {
            let weights = match self.of_unit.get(unit) {
                Some(known) => known,
                None => self.of_unit.put(unit, self.weigh_unit(state, unit)),
            };
            self.heaviest.iter_mut().zip(weights).for_each(|(heaviest, &weight)| *heaviest = heaviest.max(weight));
            self.ceilings.iter().zip(&self.heaviest).any(|(ceiling, heaviest)| ceiling - heaviest > self.best_margin)
        })
    }

    fn weigh_unit(&self, state: &State, unit: RegUnit) -> Weights {
        let (occupants, named) = (state.allocation.matrix.occupants(unit), state.named_range(unit));
        let (accesses, count) = (&self.uses.slots, self.ceilings.len());
        let weigh = |(gap, &ceiling): (usize, &f32)| {
            let (start, end) = self.spans[gap];
            let mut heaviest =
                if named.is_some_and(|range| range.overlaps_span(start, end)) { f32::INFINITY } else { 0.0 };
            for occupant in occupants[occupants.find(start)..].iter().take_while(|occupant| occupant.start < end) {
                heaviest = heaviest.max(state.interval(occupant.reg).weight);
                // As in llc, once one reaches into the next gap, the later ones count only there.
                if heaviest > ceiling || gap + 1 < count && occupant.end > accesses[gap + 1].base() {
                    break;
                }
            }
            heaviest
        };
        self.ceilings.iter().enumerate().map(weigh).collect()
    }

    /// How many copies a piece for `run` needs.
    fn copies(&self, run: Run) -> usize {
        usize::from(run.first != 0 || self.stretch.live_in)
            + usize::from(run.last != self.heaviest.len() || self.stretch.live_out)
    }

    fn is_smaller(&self, run: Run) -> bool {
        run.last - run.first + self.copies(run) < self.heaviest.len()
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
        if self.must_shrink && !self.is_smaller(run) || heaviest == f32::INFINITY {
            return false;
        }
        let (copies, slots) = (self.copies(run), &self.uses.slots);
        let size = slots[run.first].distance_to(slots[run.last]) as u32 + copies as u32 * Slot::SPACING;
        let weight = density(self.frequency * (run.last - run.first + copies + 1) as f32, size);
        let wins = weight * HYSTERESIS >= heaviest;
        if wins && weight - heaviest > self.best_margin {
            (self.best, self.best_margin) = (Some(run), HYSTERESIS * (weight - heaviest));
        }
        wins
    }
}

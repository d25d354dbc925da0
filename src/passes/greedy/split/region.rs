//! Splitting around a region: the blocks in which a value can keep one physical register at the least cost in copies.

use super::block_shapes::Border;
use super::editor::{Editor, Mode};
use super::obstacles::{Obstacles, Taken};
use super::placement::{Placement, Wish, Wishes};
use super::uses::{UseBlock, Uses, live_blocks};
use crate::analysis::Frequency;
use crate::mir::{BlockId, IdVec, Mention, VirtReg};
use crate::passes::greedy::State;
use crate::passes::greedy::choices::Choices;
use crate::passes::greedy::hint_repair::other_end;
use crate::passes::greedy::queue::Stage;
use crate::target::PhysReg;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// How many blocks one search may look at.
const GROWTH_BUDGET: usize = 10_000;
/// llc hands blocks to its solver in batches of this size. That fixes the order of updates, and so the result.
const BATCH: usize = 8;
/// A constant with more segments than this is recomputed rather than split.
const HUGE_RANGE: usize = 5000;

struct Region {
    /// `None` for the compact region: the one that the accesses alone ask for, whatever the register.
    physical: Option<PhysReg>,
    /// Those where the value is in the register.
    junctions: Vec<usize>,
    /// The blocks without an access that the search reached.
    through: Vec<BlockId>,
}

/// Made on first use, as most functions never need it.
#[derive(Default)]
pub struct Regions(Option<Search>);

struct Search {
    placement: Placement,
    /// For each of the use blocks.
    wishes: Vec<Wishes>,
    through: Vec<BlockId>,
    /// Whether the register passes through the block, and the search has not reached it.
    is_unreached: IdVec<BlockId, bool>,
}

impl Regions {
    /// Splits around the compact region and the best region of any register, if either beats spilling.
    pub fn split(&mut self, state: &mut State, uses: &Uses, choices: &Choices) -> Option<Vec<VirtReg>> {
        let source = state.function.sole_def(uses.reg).map(|def| state.function.inst(def));
        if state.interval(uses.reg).main.segments.len() > HUGE_RANGE
            && source.is_some_and(|source| source.is_trivially_rematerializable())
        {
            return None;
        }
        let search = self.begin(state, uses);
        let compact = search.compact_region(state, uses);
        let limit = if compact.is_some() { Frequency::MAX } else { uses.spill_cost(state) };
        let best = search.best_region(state, uses, choices.iter(), limit);
        search.carve(state, uses, best.into_iter().chain(compact).collect())
    }

    /// Splits around the best region of one of `candidates`, if that costs less than `limit`.
    pub fn split_if_cheaper(
        &mut self,
        state: &mut State,
        reg: VirtReg,
        candidates: impl IntoIterator<Item = PhysReg>,
        limit: Frequency,
    ) -> Option<Vec<VirtReg>> {
        let uses = Uses::of(state, reg);
        let search = self.begin(state, &uses);
        let best = search.best_region(state, &uses, candidates, limit);
        search.carve(state, &uses, best.into_iter().collect())
    }

    /// Splits so that a piece can have `hint`, if the new copies run clearly less often than those that then vanish.
    pub fn split_for_hint(&mut self, state: &mut State, reg: VirtReg, hint: PhysReg) -> Option<Vec<VirtReg>> {
        let wants_small_code = ["optsize", "minsize"].iter().any(|key| state.function.ir().attributes.has(key));
        if wants_small_code || state.progress.stage(reg) >= Stage::SplitSmaller {
            return None;
        }
        let copies = state.function.mentions(reg).filter(|&mention| would_vanish(state, reg, mention, hint));
        let saved: Frequency = copies.map(|copy| state.frequencies[state.function.inst(copy.inst).block()]).sum();
        let limit = Some(saved.scaled(3, 4)).filter(|&limit| limit != Frequency::ZERO)?;
        self.split_if_cheaper(state, reg, [hint], limit)
    }

    fn begin(&mut self, state: &State, uses: &Uses) -> &mut Search {
        let search = self.0.get_or_insert_with(|| Search {
            placement: Placement::new(state.function, state.frequencies.clone()),
            wishes: Vec::new(),
            through: Vec::new(),
            is_unreached: IdVec::filled(state.function.block_count(), false),
        });
        search.through.clear();
        uses.through.iter().for_each(|&block| search.is_unreached[block] = true);
        search
    }
}

/// Whether `mention` is in a copy that would be an identity if `reg` were in `hint` there.
fn would_vanish(state: &State, reg: VirtReg, mention: Mention, hint: PhysReg) -> bool {
    let Some(other) = other_end(state.function, mention) else { return false };
    let (ours, interval, slot) = (mention.operand, state.interval(reg), state.liveness.slots.of(mention.inst).reg());
    let lanes = if ours.is_def() { !ours.sub.lanes() } else { ours.sub.lanes() };
    let lives_on = match ours.sub.is_some() {
        true => interval.subranges_in(lanes).any(|subrange| subrange.range.is_live_at(slot)),
        false => interval.main.is_live_at(slot),
    };
    !(ours.reads() && lives_on) && state.allocation.assignment.resolve(other.reg) == hint.part(ours.sub)
}

impl Search {
    fn compact_region(&mut self, state: &State, uses: &Uses) -> Option<Region> {
        if uses.through.is_empty() {
            return None;
        }
        self.seed(&Obstacles::none(state), uses, Frequency::MAX)?;
        let is_loop_counter = uses.looks_like_loop_counter(state);
        self.grow(|placement, blocks| {
            // A counter is best left in its register all the way round its loop.
            let around = state.loops.innermost(blocks[0]).filter(|&id| state.loops[id].header == blocks[0]);
            let is_loop_body = around.is_some() && blocks.iter().all(|&block| state.loops.innermost(block) == around);
            if !(is_loop_counter && is_loop_body && blocks.len() >= 2) {
                let twice = blocks.iter().flat_map(|&block| [block; 2]);
                twice.for_each(|block| placement.add_wishes(Wishes { block, entry: Wish::Stack, exit: Wish::Stack }));
            }
            Some(())
        })?;
        self.found(&Obstacles::none(state), uses.reg, None)
    }

    fn best_region(
        &mut self,
        state: &mut State,
        uses: &Uses,
        candidates: impl IntoIterator<Item = PhysReg>,
        mut limit: Frequency,
    ) -> Option<Region> {
        let mut best = None;
        for physical in candidates {
            let obstacles = Obstacles::of(state, physical);
            let Some(forced) = self.seed(&obstacles, uses, limit) else { continue };
            if self.grow(|placement, blocks| add_through_blocks(placement, &obstacles, uses.reg, blocks)).is_none() {
                continue;
            }
            let cost = forced + self.cost_of_borders(&obstacles, uses);
            if let Some(region) = (cost < limit).then(|| self.found(&obstacles, uses.reg, Some(physical))).flatten() {
                (best, limit) = (Some(region), cost);
            }
        }
        best
    }

    /// The result of the search, unless it is empty or needs a copy where there can be none.
    fn found(&self, obstacles: &Obstacles, reg: VirtReg, physical: Option<PhysReg>) -> Option<Region> {
        let is_impossible =
            |&block: &BlockId| obstacles.state().is_sealed(block, reg) && self.copies_in(obstacles, block) > 0;
        if self.through.iter().any(is_impossible) {
            return None;
        }
        let junctions: Vec<_> = self.placement.junctions_in_register().collect();
        (!junctions.is_empty()).then(|| Region { physical, junctions, through: self.through.clone() })
    }

    /// Starts a search from the blocks with accesses. Returns the cost of the copies that they need in any case,
    /// unless that reaches `limit` or no region can come of it.
    fn seed(&mut self, obstacles: &Obstacles, uses: &Uses, limit: Frequency) -> Option<Frequency> {
        let (state, mut cost) = (obstacles.state(), Frequency::ZERO);
        self.wishes.clear();
        for stretch in &uses.blocks {
            let (wishes, copies) = wishes_of(state, uses.reg, stretch, obstacles.in_block(stretch.block))?;
            cost += std::iter::repeat_n(state.frequencies[stretch.block], copies).sum();
            if cost >= limit {
                return None;
            }
            self.wishes.push(wishes);
        }
        self.placement.reset();
        self.wishes.iter().for_each(|&wishes| self.placement.add_wishes(wishes));
        self.placement.seed().then_some(cost)
    }

    /// Takes in the blocks beside each junction that turns to the register, until no more do.
    fn grow(&mut self, mut add_blocks: impl FnMut(&mut Placement, &[BlockId]) -> Option<()>) -> Option<()> {
        self.through.drain(..).for_each(|block| self.is_unreached[block] = true);
        let mut budget = GROWTH_BUDGET;
        loop {
            let known = self.through.len();
            for &junction in &self.placement.gained {
                let blocks = self.placement.blocks_at(junction);
                budget = budget.checked_sub(blocks.len()).filter(|&left| left > 0)?;
                self.through.extend(blocks.iter().filter(|&&block| std::mem::take(&mut self.is_unreached[block])));
            }
            if self.through.len() == known {
                return Some(());
            }
            add_blocks(&mut self.placement, &self.through[known..])?;
            self.placement.settle();
        }
    }

    /// The copies that the region adds to those that [`Search::seed`] counted.
    fn cost_of_borders(&self, obstacles: &Obstacles, uses: &Uses) -> Frequency {
        let (placement, frequencies) = (&self.placement, &obstacles.state().frequencies);

        let accessed = uses.blocks.iter().zip(&self.wishes).map(|(stretch, wishes)| {
            let [enters, leaves] = placement.ends_in_register(stretch.block);
            let at_entry = stretch.live_in && enters != (wishes.entry == Wish::Register);
            let at_exit = stretch.live_out && leaves != (wishes.exit == Wish::Register);
            (stretch.block, usize::from(at_entry) + usize::from(at_exit))
        });
        let passed = self.through.iter().map(|&block| (block, self.copies_in(obstacles, block)));
        accessed.chain(passed).flat_map(|(block, copies)| std::iter::repeat_n(frequencies[block], copies)).sum()
    }

    /// For a block without an access.
    fn copies_in(&self, obstacles: &Obstacles, block: BlockId) -> usize {
        match self.placement.ends_in_register(block) {
            [true, true] => 2 * usize::from(obstacles.in_block(block).is_some()),
            [enters, leaves] => usize::from(enters || leaves),
        }
    }

    /// Ends the search, and gives each region a piece. Where two overlap, the first wins.
    fn carve(&mut self, state: &mut State, uses: &Uses, mut regions: Vec<Region>) -> Option<Vec<VirtReg>> {
        uses.through.iter().for_each(|&block| self.is_unreached[block] = false);
        let mut claimed = FxHashSet::default();
        regions.retain_mut(|region| {
            region.junctions.retain(|&junction| claimed.insert(junction));
            !region.junctions.is_empty()
        });
        let best = regions.first()?.physical;
        state.explain(uses.reg, |_| match best {
            Some(physical) => format!("is split around the blocks where ${} is free", physical.name()),
            None => "is split around the blocks that use it".to_owned(),
        });
        state.journal.count("live ranges split around a region");
        let borders = self.borders(state, uses, &regions);
        let is_restricted = state.is_restricted(uses.reg);
        let mut editor = Editor::new(state, uses.reg, Mode::FewestExecuted);
        for _ in &regions {
            editor.open();
        }
        for stretch in &uses.blocks {
            let [entry, exit] = borders.get(&stretch.block).copied().unwrap_or_default();
            match (entry.filter(|_| stretch.live_in), exit.filter(|_| stretch.live_out)) {
                (None, None) if uses.is_worth_isolating(editor.state, stretch, is_restricted) => {
                    editor.isolate(stretch)
                }
                (None, None) => {}
                (Some(entry), None) => editor.split_entered_block(stretch, entry),
                (None, Some(exit)) => editor.split_left_block(stretch, exit),
                (entry, exit) => editor.split_crossed_block(stretch.block, entry, exit),
            }
        }
        let mut done = FxHashSet::default();
        for block in regions.iter().flat_map(|region| &region.through).filter(|&&block| done.insert(block)) {
            let [entry, exit] = borders.get(block).copied().unwrap_or_default();
            editor.split_crossed_block(*block, entry, exit);
        }
        let pieces = editor.finish();
        for &(reg, piece) in &pieces {
            let block_count = || live_blocks(&state.liveness.slots, &state.interval(reg).main).count();
            let stage = match piece {
                0 => Stage::Spill,
                _ if piece <= regions.len() && block_count() >= uses.live_block_count() => Stage::SplitSmaller,
                _ => Stage::New,
            };
            state.progress.start_at(reg, stage);
        }
        Some(pieces.into_iter().map(|(reg, _)| reg).collect())
    }

    /// For each block at a region, the piece that enters it and the piece that leaves it.
    fn borders(&self, state: &mut State, uses: &Uses, regions: &[Region]) -> FxHashMap<BlockId, [Option<Border>; 2]> {
        let mut borders = FxHashMap::<_, [_; 2]>::default();
        borders.reserve(uses.blocks.len());
        for (piece, region) in (1..).zip(regions) {
            let obstacles = match region.physical {
                Some(physical) => Obstacles::of(state, physical),
                None => Obstacles::none(state),
            };
            for &junction in &region.junctions {
                for &block in self.placement.blocks_at(junction) {
                    let (taken, [entry, exit]) = (obstacles.in_block(block), borders.entry(block).or_default());
                    if self.placement.entry(block) == junction {
                        *entry = Some(Border { piece, obstacle: taken.map(|taken| taken.first) });
                    }
                    if self.placement.exit(block) == junction {
                        *exit = Some(Border { piece, obstacle: taken.map(|taken| taken.last) });
                    }
                }
            }
        }
        borders
    }
}

/// What a block with accesses would like at its ends, and how many copies it needs even then.
/// `None` if it would need a copy within its prolog.
fn wishes_of(state: &State, reg: VirtReg, stretch: &UseBlock, taken: Option<Taken>) -> Option<(Wishes, usize)> {
    let (block, slots) = (stretch.block, &state.liveness.slots);
    let ends_undefined = || slots.inst_at(stretch.last).is_some_and(|inst| state.function.inst(inst).is_implicit_def());
    let wish_if = |is_wanted| if is_wanted { Wish::Register } else { Wish::Nothing };
    let mut wishes =
        Wishes { block, entry: wish_if(stretch.live_in), exit: wish_if(stretch.live_out && !ends_undefined()) };
    let Some(Taken { first, last }) = taken else { return Some((wishes, 0)) };
    let mut copies = 0;
    if stretch.live_in {
        if first < stretch.first {
            wishes.entry = if first <= slots.start(block) { Wish::MustSpill } else { Wish::Stack };
            if stretch.first.is_earlier_inst(state.prolog_end(block)) {
                return None;
            }
        }
        copies += usize::from(first < stretch.first || first < stretch.last);
    }
    if stretch.live_out {
        let blocks_exit = last >= state.last_slot(block, &state.interval(reg).main);
        if blocks_exit || last > stretch.last {
            wishes.exit = if blocks_exit { Wish::MustSpill } else { Wish::Stack };
        }
        copies += usize::from(blocks_exit || last > stretch.last || last > stretch.first);
    }
    Some((wishes, copies))
}

/// A free block ties its ends together, and a taken one pushes both to the stack. `None` if a taken one has a prolog.
fn add_through_blocks(
    placement: &mut Placement,
    obstacles: &Obstacles,
    reg: VirtReg,
    blocks: &[BlockId],
) -> Option<()> {
    let (state, slots) = (obstacles.state(), &obstacles.state().liveness.slots);
    let (mut free, mut taken) = (SmallVec::<[BlockId; BATCH]>::new(), SmallVec::<[Wishes; BATCH]>::new());
    for &block in blocks {
        if let Some(Taken { first, last }) = obstacles.in_block(block) {
            if slots.at_place(state.function, state.function.start_of(block)).is_earlier_inst(state.prolog_end(block)) {
                return None;
            }
            let wish = |is_blocked| if is_blocked { Wish::MustSpill } else { Wish::Stack };
            let exit = wish(last >= state.last_slot(block, &state.interval(reg).main));

            taken.push(Wishes { block, entry: wish(first <= slots.start(block)), exit });
        } else {
            free.push(block);
        }
        if free.len() == BATCH {
            free.drain(..).for_each(|block| placement.add_link(block));
        } else if taken.len() == BATCH {
            taken.drain(..).for_each(|wishes| placement.add_wishes(wishes));
        }
    }
    taken.into_iter().for_each(|wishes| placement.add_wishes(wishes));
    free.into_iter().for_each(|block| placement.add_link(block));
    Some(())
}

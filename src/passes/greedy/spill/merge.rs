//! After allocation, removes stores of a value that is in its slot already, and replaces several stores with one in a
//! block that dominates them and runs less often.

use crate::analysis::{Frequency, LiveRange, Liveness, ValueId};
use crate::diagnostic::Diagnostic;
use crate::mir::{BlockId, Function, InstId, RegOperand, VirtReg};
use crate::passes::allocation::Allocation;
use crate::passes::dead_defs::{self, Observer};
use crate::passes::greedy::State;
use crate::target::{Opcode, PhysReg};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The stores of one value of an original register.
struct Stores {
    original: VirtReg,
    value: ValueId,
    insts: Vec<InstId>,
}

#[derive(Default)]
pub struct StoredValues {
    /// Each original's range as it was at its first store, as it may be emptied later.
    ranges: FxHashMap<VirtReg, LiveRange>,
    values: Vec<Stores>,
    positions: FxHashMap<(VirtReg, ValueId), usize>,
    removed: FxHashSet<InstId>,
}

/// A store that is to be in the result.
enum Store {
    Kept(InstId),
    New(BlockId, VirtReg),
}

/// The stores below one block of the dominator tree, and how often they run.
#[derive(Default)]
struct Subtree {
    stores: Vec<Store>,
    cost: Frequency,
}

impl StoredValues {
    pub(super) fn note(&mut self, state: &State, store: InstId, original: VirtReg) {
        let range = self.ranges.entry(original).or_insert_with(|| state.interval(original).main.clone());
        let Some(value) = range.value_at(state.liveness.slots.of(store).reg()) else { return };
        let position = *self.positions.entry((original, value)).or_insert_with(|| {
            self.values.push(Stores { original, value, insts: Vec::new() });
            self.values.len() - 1
        });
        self.values[position].insts.push(store);
    }

    pub(super) fn forget(&mut self, store: InstId) {
        self.removed.insert(store);
    }

    pub fn merge_spills(self, state: &mut State) -> Result<(), Diagnostic> {
        let mut pieces = FxHashMap::<VirtReg, Vec<VirtReg>>::default();
        for reg in state.function.virt_regs().filter(|_| !self.values.is_empty()) {
            if let Some(original) = state.allocation.assignment.split_from(reg) {
                pieces.entry(original).or_default().extend(state.function.defs(reg).next().map(|_| reg));
            }
        }
        for Stores { original, value, mut insts } in self.values {
            insts.retain(|&store| !self.removed.contains(&store) && state.function.inst(store).is_placed());
            let (range, pieces) = (&self.ranges[&original], pieces.get(&original).map_or(&[][..], Vec::as_slice));
            let planned = Plan { state, range, value, pieces }.choose(&insts);
            let kept: FxHashSet<_> = planned.iter().filter_map(|store| store.kept()).collect();
            insts.retain(|store| !kept.contains(store));
            let Some(slot) = state.allocation.assignment.slot(original).filter(|_| !insts.is_empty()) else { continue };
            state.spill_slots[slot].cover(range.segments.iter().copied().filter(|segment| segment.value == value));
            for store in planned {
                if let Store::New(block, reg) = store {
                    state.insert_stack_access(state.last_place(block, range), RegOperand::read(reg), slot)?;
                }
            }
            delete_stores(state, insts);
        }
        Ok(())
    }
}

impl Store {
    fn kept(&self) -> Option<InstId> {
        if let Store::Kept(inst) = *self { Some(inst) } else { None }
    }
}

struct Plan<'a> {
    state: &'a State<'a>,
    range: &'a LiveRange,
    value: ValueId,
    pieces: &'a [VirtReg],
}

impl Plan<'_> {
    /// Climbs the dominator tree from the stores to the value's def, and takes each block that is cheaper.
    fn choose(&self, stores: &[InstId]) -> Vec<Store> {
        let (Liveness { slots, dominators, .. }, frequencies) = (&self.state.liveness, &self.state.frequencies);
        let root = slots.block_at(self.range.def(self.value));
        let mut first_in = FxHashMap::<BlockId, InstId>::default();
        for &store in stores {
            let first = first_in.entry(self.state.function.inst(store).block()).or_insert(store);
            *first = std::cmp::min_by_key(*first, store, |&inst| slots.of(inst));
        }
        let deepest_first = |block: BlockId| (Reverse(dominators.depth(block)), block);
        let mut pending: BTreeMap<_, _> =
            first_in.keys().map(|&block| (deepest_first(block), Subtree::default())).collect();
        let mut chosen = Vec::new();
        while let Some(((_, block), mut subtree)) = pending.pop_first() {
            // Merging several stores also saves space, which is worth a tenth.
            let price = if subtree.stores.len() > 1 { frequencies[block].scaled(9, 10) } else { frequencies[block] };
            let better = first_in.get(&block).map(|&store| Store::Kept(store));
            if let Some(store) = better.or_else(|| (subtree.cost > price).then(|| self.new_store(block))?) {
                subtree = Subtree { stores: vec![store], cost: frequencies[block] };
            }
            match dominators.parent(block).filter(|&parent| block != root && dominators.dominates(root, parent)) {
                Some(parent) => {
                    let above = pending.entry(deepest_first(parent)).or_default();
                    above.stores.append(&mut subtree.stores);
                    above.cost += subtree.cost;
                }
                None => chosen.append(&mut subtree.stores),
            }
        }
        chosen
    }

    /// A store at the end of `block`, if some piece holds all of the value there.
    fn new_store(&self, block: BlockId) -> Option<Store> {
        let slot = Some(self.state.last_slot(block, self.range)).filter(|&slot| slot >= self.range.def(self.value))?;
        let holds_all = |&reg: &VirtReg| {
            let interval = self.state.interval(reg);
            interval.main.is_live_at(slot) && interval.subranges.iter().all(|subrange| subrange.range.is_live_at(slot))
        };
        let reg = self.pieces.iter().copied().find(holds_all)?;
        (!self.state.is_sealed(block, reg)).then_some(Store::New(block, reg))
    }
}

fn delete_stores(state: &mut State, mut stores: Vec<InstId>) {
    for &store in &stores {
        state.journal.count("spills merged or hoisted");
        state.journal.explain(state.function, store, || "a spill here is left to a store that precedes it".to_owned());
        state.function.set_opcode(store, Opcode::KILL);
    }
    let mut keeper = PlaceKeeper { allocation: &mut state.allocation, lifted: BTreeMap::new() };
    dead_defs::eliminate(state.function, &mut state.liveness, &mut stores, &mut keeper);
    for (reg, physical) in keeper.lifted {
        if state.function.is_mentioned(reg) {
            state.assign(reg, physical);
        }
    }
}

/// Takes registers out of the matrix while they shrink, so that they and their components can go back to their places.
struct PlaceKeeper<'a> {
    allocation: &'a mut Allocation,
    lifted: BTreeMap<VirtReg, PhysReg>,
}

impl Observer for PlaceKeeper<'_> {
    fn will_shrink(&mut self, _function: &Function, liveness: &Liveness, reg: VirtReg) {
        self.lifted.extend(self.allocation.unassign(reg, &liveness.intervals[reg]).map(|physical| (reg, physical)));
    }

    fn did_split(&mut self, _function: &mut Function, _liveness: &mut Liveness, new: VirtReg, old: VirtReg) {
        self.lifted.extend(self.lifted.get(&old).map(|&physical| (new, physical)));
    }
}

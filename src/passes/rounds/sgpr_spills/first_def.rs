//! Where the life of a VGPR that holds spilled SGPRs begins. Each spill keeps its other lanes, so it needs a def first.

use super::lanes::Holder;
use crate::analysis::Liveness;
use crate::mir::{BlockId, Function, NewInst, Place};
use crate::passes::Context;
use crate::target::Opcode;
use rustc_hash::{FxHashMap, FxHashSet};

pub fn add(function: &mut Function, context: &mut Context, liveness: Option<&mut Liveness>, holder: &Holder) {
    let Some(place) = choose_place(function, context, holder) else { return };
    let def = NewInst::new(Opcode::IMPLICIT_DEF).def(holder.reg).origin(function.origin_at(place));
    let def = function.insert(place, def);
    if let Some(liveness) = liveness {
        liveness.slots.insert(function, def);
        liveness.recompute(function, holder.reg);
    }
}

/// The last point that comes before every access, unless a lane's value must survive a second pass through it.
fn choose_place(function: &Function, context: &mut Context, holder: &Holder) -> Option<Place> {
    let dominators = context.analyses.dominators(function);
    let blocks = holder.accesses.iter().map(|access| function.inst(access.first).block());
    let mut block = blocks.reduce(|above, block| {
        dominators.nearest_common(above, block).unwrap_or(if dominators.is_reachable(above) { above } else { block })
    })?;
    let later = reachable_after(function, block);
    if later.contains(&block) && can_reload_before_spill(function, holder, block) {
        let mut above = std::iter::successors(Some(block), |&block| dominators.parent(block));
        block = above.find(|above| !later.contains(above)).unwrap_or(block);
    }
    let first = holder.accesses.iter().find(|access| function.inst(access.first).block() == block);
    Some(first.map_or(function.before_terminators(block), |access| Place::Before(access.first)))
}

/// Natural loops would miss a cycle that has several entries.
fn reachable_after(function: &Function, from: BlockId) -> FxHashSet<BlockId> {
    let (mut seen, mut waiting) = (FxHashSet::default(), vec![from]);
    while let Some(block) = waiting.pop().filter(|_| !function.block(from).predecessors().is_empty()) {
        waiting.extend(function.block(block).successors().iter().filter(|&&next| seen.insert(next)));
    }
    seen
}

/// Whether some path from the start of `from` reloads a slot that it has not spilled to.
fn can_reload_before_spill(function: &Function, holder: &Holder, from: BlockId) -> bool {
    let mut begins_with_reload = FxHashMap::<_, FxHashMap<BlockId, bool>>::default();
    for access in &holder.accesses {
        let block = function.inst(access.first).block();
        begins_with_reload.entry(access.slot).or_default().entry(block).or_insert(access.is_reload);
    }
    begins_with_reload.values().any(|of_block| {
        let reloading = of_block.iter().filter(|&(_, &is_reload)| is_reload);
        let mut waiting: Vec<_> = reloading.map(|(&block, _)| block).collect();
        let mut seen = FxHashSet::default();
        while let Some(block) = waiting.pop() {
            if block == from {
                return true;
            }
            let predecessors = function.block(block).predecessors().iter().copied();
            waiting.extend(predecessors.filter(|block| !of_block.contains_key(block) && seen.insert(*block)));
        }
        false
    })
}

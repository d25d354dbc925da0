//! Splitting a live range into pieces that are joined by copies, in the hope that each finds a register.

mod back_copies;
mod block_shapes;
mod editor;
mod gaps;
mod obstacles;
mod placement;
mod ranges;
mod region;
mod simple;
mod uses;

pub use region::Regions;
pub use uses::Uses;

use super::State;
use super::choices::Choices;
use super::queue::Stage;
use crate::mir::VirtReg;

/// Tries the kinds of split from the most promising to the least. Returns the pieces, or none if no split helps.
pub fn split(state: &mut State, regions: &mut Regions, reg: VirtReg, choices: &Choices) -> Vec<VirtReg> {
    let uses = Uses::of(state, reg);
    let pieces = if state.is_local(reg) {
        gaps::split_in_block(state, &uses, choices).or_else(|| simple::split_around_instructions(state, &uses))
    } else {
        let may_use_region = state.progress.stage(reg) < Stage::SplitSmaller;
        let by_region = may_use_region.then(|| regions.split(state, &uses, choices)).flatten();
        by_region.or_else(|| simple::split_around_blocks(state, &uses))
    };
    pieces.unwrap_or_default()
}

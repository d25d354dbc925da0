//! Split copies that lack lanes which are still to be read.
//!
//! Pieces can share a slot because each store writes every live lane of their original. A copy that stands above the
//! last read of some lanes leaves those out, so its store would spoil them for a piece that waits in the slot.

use crate::analysis::{LiveInterval, Liveness, Slot};
use crate::mir::VirtReg;
use crate::target::LaneMask;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// What the shared slot is used for between such a copy and the read. It can serve only one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    KeepsLanes,
    TakesStore,
}

struct Stretch {
    lacking: LaneMask,
    claim: Option<Claim>,
}

/// For each original, its stretches by their read and their copy.
#[derive(Default)]
pub struct ShortCopies(FxHashMap<VirtReg, BTreeMap<(Slot, Slot), Stretch>>);

impl ShortCopies {
    pub fn note(&mut self, original: VirtReg, (copy, read): (Slot, Slot), lacking: LaneMask) {
        if lacking.any() {
            self.0.entry(original).or_default().insert((read.base(), copy), Stretch { lacking, claim: None });
        }
    }

    /// Lets `pieces` into the slot of their original, unless they or those that are in it would lose lanes.
    /// `is_stored` tells which of their defs lead to a store.
    pub fn admit(
        &mut self,
        (original, pieces): (VirtReg, &[VirtReg]),
        liveness: &Liveness,
        is_stored: impl Fn(Slot) -> bool,
    ) -> bool {
        let Some(stretches) = self.0.get_mut(&original) else { return true };
        let mut wanted = BTreeMap::new();
        for piece in pieces.iter().map(|&piece| &liveness.intervals[piece]) {
            let (Some(start), Some(last)) = (piece.main.start(), piece.main.segments.last()) else { continue };
            let end = liveness.slots.end(liveness.slots.block_at(liveness.slots.previous_moment(last.end)));
            for (&span, stretch) in stretches.range((start, start)..(end, end)) {
                for claim in claims(piece, span, stretch.lacking, &is_stored) {
                    if *wanted.entry(span).or_insert(stretch.claim.unwrap_or(claim)) != claim {
                        return false;
                    }
                }
            }
        }
        for (span, claim) in wanted {
            stretches.entry(span).and_modify(|stretch| stretch.claim = Some(claim));
        }
        true
    }
}

fn claims(
    piece: &LiveInterval,
    (read, copy): (Slot, Slot),
    lacking: LaneMask,
    is_stored: impl Fn(Slot) -> bool,
) -> impl Iterator<Item = Claim> {
    let segments = piece.main.segments[piece.main.find(copy)..].iter().take_while(move |segment| segment.start < read);
    segments.filter_map(move |segment| {
        let has_lanes = piece.has_live_lane(lacking, segment.start.max(copy.dead()));
        match segment.start >= copy && !has_lanes {
            true => is_stored(segment.start).then_some(Claim::TakesStore),
            false => has_lanes.then_some(Claim::KeepsLanes),
        }
    })
}

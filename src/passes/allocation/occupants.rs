//! The virtual registers that one register unit holds, in order of time.

use crate::analysis::{LiveRange, Slot};
use crate::mir::VirtReg;
use std::cell::Cell;

/// A search that goes back looks at this many first.
const NEAR: usize = 6;

#[derive(Clone, Copy, Debug)]
pub struct Occupant {
    pub start: Slot,
    pub end: Slot,
    pub reg: VirtReg,
    /// That of its interval. Most occupants are judged by this alone, and fetching it would miss the cache.
    pub weight: f32,
}

/// Derefs to a sorted slice, in which touching segments of one register are joined.
#[derive(Clone, Default)]
pub struct Occupants {
    list: Vec<Occupant>,
    /// Where the last search ended. Registers are mostly allocated in program order, so the next one ends nearby.
    finger: Cell<u32>,
    /// The occupant that was last found to be in the way, which is likely to be again.
    recent: Cell<Option<Occupant>>,
}

impl std::ops::Deref for Occupants {
    type Target = [Occupant];
    #[inline]
    fn deref(&self) -> &[Occupant] {
        &self.list
    }
}

impl Occupants {
    /// The position of the first occupant that ends after `slot`.
    #[inline(always)]
    pub fn find(&self, slot: Slot) -> usize {
        let (number, finger) = (slot.number(), self.finger.get() as usize);
        let is_over = |position: usize| self.list.get(position).map(|occupant| occupant.end.number() <= number);
        if is_over(finger) != Some(true) && (finger == 0 || is_over(finger - 1) == Some(true)) {
            return finger;
        }
        self.search(number)
    }

    fn search(&self, number: u32) -> usize {
        let finger = (self.finger.get() as usize).min(self.list.len());
        let is_over = |occupant: &Occupant| occupant.end.number() <= number;
        let position = match self.list[..finger].last() {
            Some(earlier) if !is_over(earlier) => {
                let near = finger.saturating_sub(NEAR);
                let stretch = if is_over(&self.list[near]) { near + 1..finger - 1 } else { 0..near };
                stretch.start + self.list[stretch].partition_point(is_over)
            }
            _ => finger + gallop(&self.list[finger..], is_over),
        };
        self.finger.set(position as u32);
        position
    }

    #[inline]
    pub fn overlaps_span(&self, start: Slot, end: Slot) -> bool {
        self.list.get(self.find(start)).is_some_and(|occupant| occupant.start < end)
    }

    /// Some occupant that overlaps `range`.
    #[inline]
    pub fn any_overlapping(&self, range: &LiveRange) -> Option<Occupant> {
        let first = range.segments.first()?;
        let recent = self.recent.get().filter(|recent| first.start < recent.end && recent.start < first.end);
        recent.or_else(|| self.first_overlapping(range))
    }

    #[inline]
    pub fn overlaps(&self, range: &LiveRange) -> bool {
        self.any_overlapping(range).is_some()
    }

    fn first_overlapping(&self, range: &LiveRange) -> Option<Occupant> {
        let found = self.overlapping(range).next();
        self.recent.set(found.or(self.recent.get()));
        found
    }

    /// The occupants that overlap `range`, in order. A register may come up more than once.
    #[inline(always)]
    pub fn overlapping<'a>(&'a self, range: &'a LiveRange) -> impl Iterator<Item = Occupant> + 'a {
        let mut segments = &range.segments[..];
        let mut occupants = segments.first().map_or(&[][..], |first| &self.list[self.find(first.start)..]);
        std::iter::from_fn(move || {
            loop {
                let (occupant, segment) = (*occupants.first()?, segments.first()?);
                if segment.end <= occupant.start {
                    segments = &segments[1..];
                    segments = &segments[gallop(segments, |segment| segment.end <= occupant.start)..];
                } else if occupant.end <= segment.start {
                    occupants = &occupants[gallop(occupants, |occupant| occupant.end <= segment.start)..];
                } else {
                    occupants = &occupants[1..];
                    return Some(occupant);
                }
            }
        })
    }

    pub(super) fn insert(&mut self, reg: VirtReg, weight: f32, range: &LiveRange) {
        let runs = range.segments.chunk_by(|earlier, later| earlier.end == later.start);
        let added = runs.map(|run| Occupant { start: run[0].start, end: run[run.len() - 1].end, reg, weight });
        // Merging from the back moves each old occupant at most once.
        let mut unmoved = self.list.len();
        self.list.extend(added.clone());
        let mut filled = self.list.len();
        for occupant in added.rev() {
            let position = self.list[..unmoved].partition_point(|other| other.start < occupant.start);
            filled -= unmoved - position + 1;
            self.list.copy_within(position..unmoved, filled + 1);
            self.list[filled] = occupant;
            unmoved = position;
        }
    }

    pub(super) fn remove(&mut self, reg: VirtReg, range: &LiveRange) {
        let Some((start, end)) = range.start().zip(range.end()) else { return };
        self.recent.set(None);
        let first = self.find(start);
        let count = gallop(&self.list[first..], |occupant| occupant.start < end);
        self.list.extract_if(first..first + count, |occupant| occupant.reg == reg).for_each(drop);
    }
}

/// `partition_point` in time that grows with the answer, not with the slice.
#[inline]
pub fn gallop<T>(items: &[T], is_before: impl Fn(&T) -> bool) -> usize {
    let (mut passed, mut step) = (0, 1);
    while items.get(passed + step - 1).is_some_and(&is_before) {
        passed += step;
        step *= 2;
    }
    passed + items[passed..(passed + step - 1).min(items.len())].partition_point(is_before)
}

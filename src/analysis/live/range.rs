//! A live range: where each value of a register, or of some of its lanes, is live.

use super::Slot;
use smallvec::SmallVec;

crate::dense_id! {
    /// A value of one live range: what one def writes, or what meets at the start of a block.
    pub ValueId, ""
}

/// From `start` up to but not including `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub start: Slot,
    pub end: Slot,
    pub value: ValueId,
}

/// What a range has at one instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct LiveQuery {
    /// Live just before it. A value that meets at a block's start is not live before that.
    pub value_in: Option<ValueId>,
    /// Live after it, or written by it and never read.
    pub value_out_or_dead: Option<ValueId>,
    /// Of the segment of `value_out_or_dead`, or else of `value_in`.
    pub end: Option<Slot>,
    /// Whether the segment of `value_in` ends here.
    pub is_kill: bool,
}

impl LiveQuery {
    pub fn is_dead_def(self) -> bool {
        self.end.is_some_and(Slot::is_dead)
    }

    pub fn value_out(self) -> Option<ValueId> {
        self.value_out_or_dead.filter(|_| !self.is_dead_def())
    }

    pub fn value_defined(self) -> Option<ValueId> {
        self.value_out_or_dead.filter(|_| self.value_in != self.value_out_or_dead)
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct LiveRange {
    /// Sorted and disjoint. Two that touch have different values.
    pub segments: SmallVec<[Segment; 2]>,
    /// Where each value is defined; `None` for one that was removed.
    pub defs: SmallVec<[Option<Slot>; 4]>,
}

impl LiveRange {
    /// One value that nothing reads for each instruction among `defs`, numbered in the order given.
    pub fn of_dead_defs(defs: impl IntoIterator<Item = Slot>) -> LiveRange {
        let dead_def = |(order, start): (usize, Slot)| Segment { start, end: start.dead(), value: ValueId::new(order) };
        let mut segments: SmallVec<[Segment; 2]> = defs.into_iter().enumerate().map(dead_def).collect();
        if let [only] = segments[..] {
            return LiveRange { segments, defs: smallvec::smallvec![Some(only.start)] };
        }
        let mut defs = smallvec::smallvec![None; segments.len()];
        segments.sort_unstable_by_key(|segment| segment.start);
        segments.dedup_by(|later, kept| {
            let is_same = later.end == kept.end;
            kept.value = if is_same { kept.value.min(later.value) } else { kept.value };
            is_same
        });
        segments.iter().for_each(|segment| defs[segment.value.index()] = Some(segment.start));
        let mut range = LiveRange { segments, defs };
        range.drop_removed_values();
        range
    }

    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    pub fn start(&self) -> Option<Slot> {
        self.segments.first().map(|segment| segment.start)
    }

    pub fn end(&self) -> Option<Slot> {
        self.segments.last().map(|segment| segment.end)
    }

    /// The sum of the segments' lengths, in slot numbers.
    pub fn size(&self) -> u32 {
        self.segments.iter().map(|segment| segment.end.number() - segment.start.number()).sum()
    }

    /// The values that were not removed, with their defs.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = (ValueId, Slot)> + Clone + '_ {
        self.defs.iter().enumerate().filter_map(|(index, &def)| Some((ValueId::new(index), def?)))
    }

    /// Of a value that was not removed. It is a base slot exactly if the value meets at a block's start.
    #[inline]
    pub fn def(&self, value: ValueId) -> Slot {
        self.defs[value.index()].expect("the value was not removed")
    }

    pub fn is_phi(&self, value: ValueId) -> bool {
        self.defs[value.index()].is_some_and(Slot::is_base)
    }

    /// The position of the first segment that ends after `slot`.
    #[inline]
    pub fn find(&self, slot: Slot) -> usize {
        let number = slot.number();
        self.segments.partition_point(|segment| segment.end.number() <= number)
    }

    /// How many segments start before `slot`.
    #[inline]
    pub fn count_starting_before(&self, slot: Slot) -> usize {
        let number = slot.number();
        self.segments.partition_point(|segment| segment.start.number() < number)
    }

    #[inline]
    pub fn segment_at(&self, slot: Slot) -> Option<Segment> {
        self.segments.get(self.find(slot)).copied().filter(|segment| segment.start <= slot)
    }

    /// The segment that covers the moment before `slot`, such as the last of a block that ends there.
    #[inline]
    pub fn segment_before(&self, slot: Slot) -> Option<Segment> {
        self.segments[..self.count_starting_before(slot)].last().copied().filter(|segment| slot <= segment.end)
    }

    #[inline]
    pub fn is_live_at(&self, slot: Slot) -> bool {
        self.segment_at(slot).is_some()
    }

    #[inline]
    pub fn value_at(&self, slot: Slot) -> Option<ValueId> {
        self.segment_at(slot).map(|segment| segment.value)
    }

    #[inline]
    pub fn value_before(&self, slot: Slot) -> Option<ValueId> {
        self.segment_before(slot).map(|segment| segment.value)
    }

    /// Looks at the instruction that has `slot` as one of its moments.
    #[inline]
    pub fn query(&self, slot: Slot) -> LiveQuery {
        let base = slot.base();
        let mut query = LiveQuery::default();
        let mut segments = self.segments[self.find(base)..].iter();
        let mut next = segments.next();
        if let Some(entering) = next.filter(|segment| segment.start <= base) {
            query.value_in = Some(entering.value).filter(|value| self.defs[value.index()] != Some(base));
            query.end = Some(entering.end);
            query.is_kill = entering.end.is_same_inst(slot);
            next = if query.is_kill { segments.next() } else { next };
        }
        if let Some(leaving) = next.filter(|segment| !slot.is_earlier_inst(segment.start)) {
            (query.value_out_or_dead, query.end) = (Some(leaving.value), Some(leaving.end));
        }
        query
    }

    /// Whether it is live anywhere from `start` up to `end`.
    pub fn overlaps_span(&self, start: Slot, end: Slot) -> bool {
        self.segments[..self.count_starting_before(end)].last().is_some_and(|segment| segment.end > start)
    }

    pub fn overlaps(&self, other: &LiveRange) -> bool {
        self.overlap_starts(other).next().is_some()
    }

    /// For each pair of segments that overlap, the later of their starts.
    pub fn overlap_starts<'a>(&'a self, other: &'a LiveRange) -> impl Iterator<Item = Slot> + 'a {
        let (few, many) = if self.segments.len() <= other.segments.len() { (self, other) } else { (other, self) };
        few.segments.iter().flat_map(move |segment| {
            let overlapping =
                many.segments[many.find(segment.start)..].iter().take_while(|other| other.start < segment.end);
            overlapping.map(|other| other.start.max(segment.start))
        })
    }

    /// Whether it is live wherever `other` is.
    pub fn covers(&self, other: &LiveRange) -> bool {
        self.first_uncovered(other).is_none()
    }

    /// The start of the first segment of `other` that it is not live throughout.
    pub fn first_uncovered(&self, other: &LiveRange) -> Option<Slot> {
        let is_covered = |segment: &Segment| {
            let mut reached = segment.start;
            let mut ours = self.segments[self.find(reached)..].iter();
            while reached < segment.end {
                match ours.next() {
                    Some(next) if next.start <= reached => reached = next.end,
                    _ => return false,
                }
            }
            true
        };
        other.segments.iter().find(|segment| !is_covered(segment)).map(|segment| segment.start)
    }

    /// A value with no segments yet.
    pub fn new_value(&mut self, def: Slot) -> ValueId {
        self.defs.push(Some(def));
        ValueId::new(self.defs.len() - 1)
    }

    /// The value that the instruction at `def` writes, which is added, unread, if there is none.
    pub fn add_dead_def(&mut self, def: Slot) -> ValueId {
        let position = self.find(def);
        if let Some(existing) = self.segments.get_mut(position).filter(|segment| segment.start <= def.dead()) {
            if def < existing.start {
                (existing.start, self.defs[existing.value.index()]) = (def, Some(def));
            }
            return existing.value;
        }
        let value = self.new_value(def);
        self.segments.insert(position, Segment { start: def, end: def.dead(), value });
        value
    }

    /// Adds a segment that overlaps none of another value. Returns the position of the one that it became part of.
    pub fn add_segment(&mut self, segment: Segment) -> usize {
        let mut position = self.count_starting_before(segment.start);
        match self.segments[..position].last() {
            Some(earlier) if earlier.value == segment.value && earlier.end >= segment.start => position -= 1,
            _ => self.segments.insert(position, segment),
        }
        self.lengthen(position, segment.end);
        position
    }

    /// Adds many segments in time proportional to the result.
    pub fn add_segments(&mut self, segments: impl IntoIterator<Item = Segment>) {
        let old_count = self.segments.len();
        self.segments.extend(segments);
        let Some(first_start) = self.segments[old_count..].iter().map(|segment| segment.start).min() else { return };
        let untouched = self.segments[..old_count].partition_point(|segment| segment.end < first_start);
        self.segments[untouched..].sort_by_key(|segment| segment.start.number());
        self.fuse_from(untouched);
    }

    /// Joins neighbours of one value that touch. Where two values overlap, the later start wins.
    pub fn fuse_from(&mut self, first: usize) {
        let segments = &mut self.segments[..];
        let mut kept = first;
        for next in first + 1..segments.len() {
            let (segment, last) = (segments[next], &mut segments[kept]);
            if last.value == segment.value && last.end >= segment.start {
                last.end = last.end.max(segment.end);
                continue;
            }
            last.end = last.end.min(segment.start);
            kept += usize::from(last.start != last.end);
            segments[kept] = segment;
        }
        self.segments.truncate(kept + 1);
    }

    /// Makes the segment at `position` reach at least `end`, taking in those of its value that it then touches.
    #[inline]
    pub fn lengthen(&mut self, position: usize, end: Slot) {
        let Segment { value, end: old_end, .. } = self.segments[position];
        let mut end = end.max(old_end);
        let mut next = position + 1;
        while let Some(later) = self.segments.get(next).filter(|later| later.start <= end && later.value == value) {
            end = end.max(later.end);
            next += 1;
        }
        self.segments[position].end = end;
        if next > position + 1 {
            self.segments.drain(position + 1..next);
        }
    }

    /// Extends the last value that is live after `block_start` and before `until` to there, and returns it.
    #[inline]
    pub fn extend_in_block(&mut self, block_start: Slot, until: Slot) -> Option<ValueId> {
        let position = self.count_starting_before(until).checked_sub(1)?;
        let segment = Some(self.segments[position]).filter(|segment| segment.end > block_start)?;
        self.lengthen(position, until);
        Some(segment.value)
    }

    /// Cuts out a span that lies within one segment.
    pub fn remove_span(&mut self, start: Slot, end: Slot) {
        let position = self.find(start);
        let Some(&segment) = self.segments.get(position) else { return };
        match (segment.start < start, end < segment.end) {
            (false, false) => drop(self.segments.remove(position)),
            (true, false) => self.segments[position].end = start,
            (false, true) => self.segments[position].start = end,
            (true, true) => {
                self.segments[position].end = start;
                self.segments.insert(position + 1, Segment { start: end, ..segment });
            }
        }
    }

    /// Removes a value and its segments. The numbers of other values stay.
    pub fn remove_value(&mut self, value: ValueId) {
        self.segments.retain(|segment| segment.value != value);
        self.forget_value(value);
    }

    /// Removes a value that has no segments. Trailing numbers are used again.
    pub fn forget_value(&mut self, value: ValueId) {
        self.defs[value.index()] = None;
        if value.index() + 1 == self.defs.len() {
            self.defs.truncate(self.defs.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        }
    }

    /// Makes `absorbed` part of `kept`. The result has the def of `kept` and the lower number of the two.
    pub fn merge_values(&mut self, absorbed: ValueId, kept: ValueId) -> ValueId {
        let (merged, freed) = (absorbed.min(kept), absorbed.max(kept));
        if merged != freed {
            self.defs[merged.index()] = self.defs[kept.index()];
            self.segments
                .iter_mut()
                .filter(|segment| segment.value == freed)
                .for_each(|segment| segment.value = merged);
            self.fuse_from(0);
            self.forget_value(freed);
        }
        merged
    }

    /// Numbers the values in the order of their first segments, and drops those that have none.
    pub fn renumber_values(&mut self) {
        let old_defs = std::mem::take(&mut self.defs);
        let mut numbers: SmallVec<[Option<ValueId>; 8]> = smallvec::smallvec![None; old_defs.len()];
        for segment in &mut self.segments {
            let old = segment.value.index();
            segment.value = *numbers[old].get_or_insert_with(|| {
                self.defs.push(old_defs[old]);
                ValueId::new(self.defs.len() - 1)
            });
        }
    }

    /// Closes the gaps that removed values left in the numbering.
    fn drop_removed_values(&mut self) {
        if self.defs.contains(&None) {
            let count_before = |count: &mut usize, def: &Option<Slot>| {
                Some(ValueId::new(std::mem::replace(count, *count + usize::from(def.is_some()))))
            };
            let numbers: Vec<_> = self.defs.iter().scan(0, count_before).collect();
            self.segments.iter_mut().for_each(|segment| segment.value = numbers[segment.value.index()]);
            self.defs.retain(|def| def.is_some());
        }
    }
}

impl std::fmt::Display for LiveRange {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.is_empty() {
            formatter.write_str("EMPTY")?;
        }
        for Segment { start, end, value } in &self.segments {
            write!(formatter, "[{start},{end}:{value:?})")?;
        }
        self.defs.iter().enumerate().try_for_each(|(index, def)| match def {
            Some(def) => write!(formatter, " {index}@{def}{}", if def.is_base() { "-phi" } else { "" }),
            None => write!(formatter, " {index}@x"),
        })
    }
}

impl std::fmt::Debug for LiveRange {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, formatter)
    }
}

//! A backtracking search that remembers where it has been, so that no expression takes exponential time.

use std::ops::Range;

use memchr::{memchr, memmem, memrchr};
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::{Regex, Step};

/// Where a match and its groups are.
#[derive(Clone, Debug)]
pub struct Captures(SmallVec<[usize; 8]>);

impl Captures {
    /// Group 0 is the whole match.
    pub fn group(&self, group: usize) -> Range<usize> {
        self.0[2 * group]..self.0[2 * group + 1].max(self.0[2 * group])
    }
}

enum Pending {
    /// Go on at this step from each of these positions, last first.
    Resume(usize, Range<usize>),
    Unmark(usize, usize),
}

/// A step, a position, and the bounds of the groups that back references will read.
type State = (usize, usize, SmallVec<[usize; 2]>);

/// One expression, with its parameters filled in, and one text.
pub struct Search<'a> {
    regex: &'a Regex,
    parameters: &'a [Vec<u8>],
    text: &'a [u8],
    marks: Captures,
    pending: Vec<Pending>,
    tried: FxHashSet<State>,
    /// The furthest step that failed, and the position at which it did.
    furthest: (usize, usize),
}

impl<'a> Search<'a> {
    pub fn new(regex: &'a Regex, parameters: &'a [Vec<u8>], text: &'a [u8]) -> Search<'a> {
        let marks = Captures(smallvec![0; 2 * regex.groups + 2]);
        Search { regex, parameters, text, marks, pending: Vec::new(), tried: FxHashSet::default(), furthest: (0, 0) }
    }

    /// The longest match at the leftmost position.
    pub fn first(&mut self) -> Option<Captures> {
        let (text, ignore_case) = (self.text, self.regex.ignore_case);
        let spans_lines = self.regex.spans_lines || self.parameters.iter().any(|value| value.contains(&b'\n'));
        let needle = self.regex.required.iter().filter_map(|&step| self.text_of(step)).max_by_key(|text| text.len());
        let needle = needle.filter(|_| !ignore_case).unwrap_or_default();
        // Like an empty pattern, one of empty variables alone checks nothing, so it must not pass.
        if (0..self.regex.steps.len()).all(|step| self.text_of(step).is_some_and(<[u8]>::is_empty)) {
            return None;
        }
        let mut from = 0;
        while from <= text.len() {
            let hit = from + memmem::find(&text[from..], needle)?;
            if self.regex.steps.len() == 1 && !needle.is_empty() {
                return self.longest_at(hit);
            }
            if !spans_lines {
                from += memrchr(b'\n', &text[from..hit]).map_or(0, |at| at + 1);
            }
            let line_end = memchr(b'\n', &text[hit..]).map_or(text.len(), |at| hit + at);
            if let Some(found) = self.first_among(from..line_end + 1) {
                return Some(found);
            }
            self.tried.clear();
            from = line_end + 1;
        }
        None
    }

    /// Where the best attempt to match stops, and the text that it wanted there if that is fixed.
    pub fn divergence(&mut self) -> (usize, Option<&'a [u8]>) {
        let mut best = (0, 0, 0);
        for start in 0..=self.text.len() {
            self.furthest = (0, start);
            self.longest_at(start);
            let (step, position) = self.furthest;
            let fixed = self.text_of(step).unwrap_or_default();
            let shared = fixed.iter().zip(&self.text[position..]).take_while(|(a, b)| a == b).count();
            if (step, shared) > (best.0, best.1) {
                best = (step, shared, position);
            }
        }
        let (step, shared, position) = best;
        let fixed = self.text_of(step).unwrap_or_default();
        let whole_words = fixed[..shared].iter().rposition(|&byte| byte == b' ').map_or(0, |at| at + 1);
        (position + whole_words, Some(&fixed[whole_words..]).filter(|rest| !rest.is_empty()))
    }

    fn first_among(&mut self, starts: Range<usize>) -> Option<Captures> {
        let opening = self.regex.steps.iter().position(|step| !matches!(step, Step::Mark(_))).unwrap_or(0);
        let mut start = starts.start;
        while start < starts.end {
            if self.may_begin(opening, start)
                && let Some(found) = self.longest_at(start)
            {
                return Some(found);
            }
            // A later start inside an opening `.*` could only repeat the attempts that have just failed.
            if let Some(Step::Run { set, max: usize::MAX, .. }) = self.regex.steps.get(opening)
                && self.regex.referenced.is_empty()
            {
                start += self.text[start..].iter().take_while(|&&byte| set.contains(byte)).count();
            }
            start += 1;
        }
        None
    }

    fn longest_at(&mut self, start: usize) -> Option<Captures> {
        let mut best: Option<Captures> = None;
        let mut resume = Some((0, start));
        while let Some((step, position)) = resume {
            if let Some(end) = self.advance(step, position)
                && best.as_ref().is_none_or(|best| end > best.0[1])
            {
                (self.marks.0[0], self.marks.0[1]) = (start, end);
                best = Some(self.marks.clone());
            }
            resume = self.backtrack();
        }
        best
    }

    fn backtrack(&mut self) -> Option<(usize, usize)> {
        loop {
            match self.pending.pop()? {
                Pending::Unmark(slot, position) => self.marks.0[slot] = position,
                Pending::Resume(step, mut positions) => {
                    if let Some(position) = positions.rfind(|&at| self.may_begin(step, at) && self.is_new(step, at)) {
                        self.pending.push(Pending::Resume(step, positions));
                        return Some((step, position));
                    }
                }
            }
        }
    }

    /// Follows the greediest path and returns where it ends, leaving the other choices pending.
    fn advance(&mut self, mut index: usize, mut position: usize) -> Option<usize> {
        let text = self.text;
        let is_word = |at: usize| text.get(at).is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
        while let Some(step) = self.regex.steps.get(index) {
            self.furthest = self.furthest.max((index, position));
            let mut distance = 1;
            match *step {
                Step::Text(_) | Step::Parameter(_) => position = self.skip(self.text_of(index)?, position)?,
                Step::BackReference(group) => position = self.skip(&text[self.marks.group(group)], position)?,
                Step::Run { set, min, max } => {
                    let length = text[position..].iter().take(max).take_while(|&&byte| set.contains(byte)).count();
                    if length > min {
                        self.pending.push(Pending::Resume(index + 1, position + min..position + length));
                    }
                    position = (length >= min).then_some(position + length)?;
                }
                Step::Fork(other) => {
                    self.is_new(index, usize::MAX - position).then_some(())?;
                    self.pending.push(Pending::Resume(index.wrapping_add_signed(other), position..position + 1));
                }
                Step::Jump(to) => distance = to,
                Step::Mark(slot) => {
                    self.pending.push(Pending::Unmark(slot, std::mem::replace(&mut self.marks.0[slot], position)));
                }
                Step::LineStart => (position == 0 || text[position - 1] == b'\n').then_some(())?,
                Step::LineEnd => text.get(position).is_none_or(|&byte| byte == b'\n').then_some(())?,
                Step::WordStart => (is_word(position) && !is_word(position.wrapping_sub(1))).then_some(())?,
                Step::WordEnd => (!is_word(position) && is_word(position.wrapping_sub(1))).then_some(())?,
            }
            index = index.wrapping_add_signed(distance);
        }
        Some(position)
    }

    /// Records a state. A fork records its own under the complement of the position, apart from the resumptions at it.
    fn is_new(&mut self, step: usize, position: usize) -> bool {
        let bounds =
            self.regex.referenced.iter().flat_map(|group| [self.marks.0[2 * group], self.marks.0[2 * group + 1]]);
        self.tried.insert((step, position, bounds.collect()))
    }

    /// A quick test that rules out most positions.
    fn may_begin(&self, step: usize, position: usize) -> bool {
        let step = step + usize::from(matches!(self.regex.steps.get(step), Some(Step::Mark(_))));
        match self.text_of(step).and_then(<[u8]>::first) {
            Some(first) => self.text.get(position).is_some_and(|byte| byte.eq_ignore_ascii_case(first)),
            None => true,
        }
    }

    fn text_of(&self, step: usize) -> Option<&'a [u8]> {
        match self.regex.steps.get(step)? {
            Step::Text(text) => Some(text),
            Step::Parameter(index) => Some(&self.parameters[*index]),
            _ => None,
        }
    }

    fn skip(&self, wanted: &[u8], position: usize) -> Option<usize> {
        let found = self.text.get(position..position + wanted.len())?;
        (found == wanted || self.regex.ignore_case && found.eq_ignore_ascii_case(wanted))
            .then_some(position + wanted.len())
    }
}

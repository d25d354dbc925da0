//! Walks the directives and the input together.

use std::ops::Range;

use super::directive::{Directive, Kind};
use super::variables::Variables;
use super::{Checks, Mismatch};

type Outcome<T> = Result<T, Box<Mismatch>>;

pub(super) fn run(checks: &Checks, input: &str) -> Vec<Mismatch> {
    let mut matcher = Matcher { checks, input, variables: checks.predefined.clone() };
    let (mut mismatches, mut start, mut rest) = (Vec::new(), 0, &checks.directives[..]);
    // Labels are found first. They cut the input into sections that pass or fail independently.
    loop {
        let label = rest.iter().position(|directive| directive.kind == Kind::Label);
        let end = match label.map(|index| matcher.require(&rest[index], start..input.len())) {
            Some(Ok(found)) => found.end,
            Some(Err(mismatch)) => return mismatches.into_iter().chain([*mismatch]).collect(),
            None => input.len(),
        };
        if checks.options.scope_variables && rest.len() < checks.directives.len() {
            matcher.variables.leave_scope();
        }
        let section;
        (section, rest) = rest.split_at(label.map_or(rest.len(), |index| index + 1));
        mismatches.extend(matcher.section(section, start..end).err().map(|mismatch| *mismatch));
        if label.is_none() {
            return mismatches;
        }
        start = end;
    }
}

struct Matcher<'a> {
    checks: &'a Checks<'a>,
    input: &'a str,
    variables: Variables,
}

impl<'a> Matcher<'a> {
    fn section(&mut self, directives: &'a [Directive<'a>], mut region: Range<usize>) -> Outcome<()> {
        let mut forbidden: Vec<_> = self.checks.forbidden.iter().collect();
        for group in directives.chunk_by(|a, b| a.kind == Kind::Dag && b.kind == Kind::Dag) {
            let found = match group[0].kind {
                Kind::Not => {
                    forbidden.push(&group[0]);
                    continue;
                }
                Kind::Dag => self.unordered(group, region.clone())?,
                _ => self.ordered(&group[0], region.clone())?,
            };
            self.exclude(&forbidden, region.start..found.start)?;
            forbidden.clear();
            if group[0].kind != Kind::Dag {
                forbidden.extend(&self.checks.forbidden);
            }
            region.start = found.end;
        }
        let ends_at_label = directives.last().is_some_and(|directive| directive.kind == Kind::Label);
        if ends_at_label { Ok(()) } else { self.exclude(&forbidden, region) }
    }

    fn ordered(&mut self, directive: &Directive, region: Range<usize>) -> Outcome<Range<usize>> {
        let mut found = self.require(directive, region.clone())?;
        found.start += usize::from(directive.kind == Kind::Empty);
        let wanted_breaks = match directive.kind {
            Kind::Next | Kind::Empty => 1,
            Kind::Same => 0,
            Kind::Plain(count) => {
                for _ in 1..count {
                    let next = self.require(directive, found.end..region.end)?;
                    if std::mem::replace(&mut found.end, next.end) == next.end {
                        break;
                    }
                }
                return Ok(found);
            }
            _ => return Ok(found),
        };
        let breaks = memchr::memchr_iter(b'\n', &self.input.as_bytes()[region.start..found.start]).count();
        if breaks == wanted_breaks {
            return Ok(found);
        }
        Err(Mismatch::missing(directive, self.input, region, &self.variables).found_at(self.input, found))
    }

    /// Matches a run of DAG directives and returns the range that they cover.
    fn unordered(&mut self, group: &[Directive], region: Range<usize>) -> Outcome<Range<usize>> {
        let mut taken: Vec<Range<usize>> = Vec::new();
        for directive in group {
            let mut from = region.start;
            loop {
                let found = self.require(directive, from..region.end)?;
                let index = taken.partition_point(|other| other.end <= found.start);
                match taken.get(index) {
                    Some(other) if other.start < found.end && !self.checks.options.allow_dag_overlap => {
                        from = other.end
                    }
                    _ => break taken.insert(index, found),
                }
            }
        }
        Ok(taken.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(region))
    }

    fn exclude(&mut self, forbidden: &[&Directive], region: Range<usize>) -> Outcome<()> {
        for directive in forbidden {
            if let Some(found) = self.find(directive, region.clone())? {
                return Err(Mismatch::forbidden(directive, self.input, found));
            }
        }
        Ok(())
    }

    fn require(&mut self, directive: &Directive, region: Range<usize>) -> Outcome<Range<usize>> {
        self.find(directive, region.clone())?
            .ok_or_else(|| Mismatch::missing(directive, self.input, region, &self.variables))
    }

    fn find(&mut self, directive: &Directive, region: Range<usize>) -> Outcome<Option<Range<usize>>> {
        let found = directive.pattern.find(self.input.as_bytes(), region, &mut self.variables);
        found.map_err(|why| Mismatch::unusable(directive, &why))
    }
}

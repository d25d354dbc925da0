//! POSIX extended regular expressions with back references, as CHECK patterns use them.
//!
//! General engines do not fit: a pattern takes the *longest* match at the leftmost position, and it is
//! typically searched once, with text spliced in that is known only then. So compiling must cost next to nothing.

mod search;
mod syntax;

pub use search::Search;

/// A set of bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct ByteSet([u64; 4]);

impl ByteSet {
    fn insert(&mut self, byte: u8) {
        self.0[usize::from(byte >> 6)] |= 1 << (byte & 63);
    }

    fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte >> 6)] >> (byte & 63) & 1 != 0
    }

    /// Every other byte, except the line feed.
    fn others_in_line(mut self) -> ByteSet {
        self.insert(b'\n');
        ByteSet(self.0.map(|word| !word))
    }
}

#[derive(Clone, Debug)]
enum Step {
    Text(Vec<u8>),
    /// Text that each search supplies.
    Parameter(usize),
    Run {
        set: ByteSet,
        min: usize,
        max: usize,
    },
    /// Goes on with the next step, and failing that, at this distance.
    Fork(isize),
    Jump(isize),
    /// Notes the position in a capture slot: `2 * group` for a group's start, one more for its end.
    Mark(usize),
    BackReference(usize),
    LineStart,
    LineEnd,
    WordStart,
    WordEnd,
}

/// An expression, built from left to right.
#[derive(Clone, Debug, Default)]
pub struct Regex {
    steps: Vec<Step>,
    /// The steps of text that every match contains.
    required: Vec<usize>,
    /// The groups that back references name.
    referenced: Vec<usize>,
    groups: usize,
    ignore_case: bool,
    spans_lines: bool,
}

impl Regex {
    pub(super) fn new(ignore_case: bool) -> Regex {
        Regex { ignore_case, ..Regex::default() }
    }

    pub fn parse(source: &str) -> Result<Regex, String> {
        let mut regex = Regex::default();
        regex.push_expression(source).map(|()| regex)
    }

    pub fn is_match(&self, text: &str) -> bool {
        Search::new(self, &[], text.as_bytes()).first().is_some()
    }

    pub(super) fn push_text(&mut self, text: &str) {
        self.spans_lines |= text.contains('\n');
        self.required.push(self.steps.len());
        self.steps.push(Step::Text(text.into()));
    }

    pub(super) fn push_parameter(&mut self, index: usize) {
        self.required.push(self.steps.len());
        self.steps.push(Step::Parameter(index));
    }

    pub(super) fn push_expression(&mut self, source: &str) -> Result<(), String> {
        let steps = syntax::compile(source, self)?;
        self.steps.extend(steps);
        Ok(())
    }

    /// Starts a group and returns its number, counted from 1.
    pub(super) fn open_group(&mut self) -> usize {
        self.groups += 1;
        self.steps.push(Step::Mark(2 * self.groups));
        self.groups
    }

    pub(super) fn close_group(&mut self, group: usize) {
        self.steps.push(Step::Mark(2 * group + 1));
    }

    pub(super) fn push_back_reference(&mut self, group: usize) {
        self.referenced.push(group);
        self.steps.push(Step::BackReference(group));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find<'t>(source: &str, text: &'t str) -> Option<&'t str> {
        let regex = Regex::parse(source).unwrap();
        Search::new(&regex, &[], text.as_bytes()).first().map(|captures| &text[captures.group(0)])
    }

    #[test]
    fn takes_the_longest_match_at_the_leftmost_position() {
        assert_eq!(find("exp|export", "an export"), Some("export"));
        assert_eq!(find("a?(ab)?", "ab"), Some("ab"));
        assert_eq!(find("b+|ab", "abbb"), Some("ab"));
        assert_eq!(find("(ab){2,3}", "ab abababab"), Some("ababab"));
    }

    #[test]
    fn only_explicit_sets_cross_lines() {
        assert_eq!(find("a.*b", "a\nb"), None);
        assert_eq!(find("a[^x]b", "a\nb"), None);
        assert_eq!(find("a[[:space:]]b$", "a\nb\nc"), Some("a\nb"));
    }

    #[test]
    fn back_references_retry_shorter_captures() {
        assert_eq!(find(r"([0-9]+).* \1x", "123 12x"), Some("123 12x"));
    }

    #[test]
    fn nested_repetition_does_not_explode() {
        assert_eq!(find("((a*)*)*b", &"a".repeat(300)), None);
    }

    #[test]
    fn malformed_expressions_are_refused() {
        for source in ["", "a|", "(a", "*a", "a**", "a{2,1}", "[a", "[z-a]", "[[:foo:]]", "\\", r"\1", "^*"] {
            assert!(Regex::parse(source).is_err(), "{source}");
        }
    }
}

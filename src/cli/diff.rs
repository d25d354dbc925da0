//! The lines in which two texts differ, in the unified format.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, Hunk, InternedInput, Token};

const CONTEXT_LINES: u32 = 3;

/// Empty if the texts are equal.
pub fn unified(old: &str, new: &str) -> String {
    let input = InternedInput::new(old, new);
    let hunks: Vec<Hunk> = Diff::compute(Algorithm::Myers, &input).hunks().collect();
    let lines = |mark: char, side: &[Token], range: Range<u32>| -> String {
        let texts = side[range.start as usize..range.end as usize].iter().map(|&token| input.interner[token]);
        texts.map(|line| format!("{mark}{}\n", line.strip_suffix('\n').unwrap_or(line))).collect()
    };
    let mut text = String::new();
    // The library's own printer misnumbers a first hunk that starts on lines 5 to 7.
    for group in hunks.chunk_by(|earlier, later| later.before.start - earlier.before.end <= 2 * CONTEXT_LINES) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let above = CONTEXT_LINES.min(first.before.start);
        let below = CONTEXT_LINES.min(input.before.len() as u32 - last.before.end);
        let extent = |start: u32, end: u32| format!("{},{}", start - above + 1, end + below - (start - above));
        let (before, after) = (extent(first.before.start, last.before.end), extent(first.after.start, last.after.end));
        text += &format!("@@ -{before} +{after} @@\n");
        let mut shown = first.before.start - above;
        for hunk in group {
            text += &lines(' ', &input.before, shown..hunk.before.start);
            text += &lines('-', &input.before, hunk.before.clone());
            text += &lines('+', &input.after, hunk.after.clone());
            shown = hunk.before.end;
        }
        text += &lines(' ', &input.before, shown..shown + below);
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn hunks_have_three_lines_around_them() {
        let old: String = (1..=16).map(|number| format!("{number}\n")).collect();
        let new = old.replacen("5\n", "five\n", 1).replace("16\n", "");
        let expected = "@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+five\n 6\n 7\n 8\n@@ -13,4 +13,3 @@\n 13\n 14\n 15\n-16\n";
        assert_eq!(super::unified(&old, &new), expected);
        assert_eq!(super::unified(&old, &old), "");
    }
}

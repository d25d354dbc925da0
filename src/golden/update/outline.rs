//! Finds the functions of a MIR file by its lines alone, so that it also works on what mirc cannot parse.

use std::ops::Range;

/// One function's document.
pub struct Outline<'a> {
    /// As it is written, with its quotes.
    pub name: &'a str,
    /// The indices of the lines after `body: |`.
    pub body: Range<usize>,
}

impl Outline<'_> {
    pub fn bare_name(&self) -> &str {
        self.name.trim_matches(['\'', '"'])
    }
}

pub fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn value_of<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let (written, value) = line.split_once(':')?;
    (written.trim().trim_matches(['\'', '"', '\u{feff}']) == key)
        .then(|| value.split(" #").next().unwrap_or_default().trim())
}

/// The functions that have a name and a body.
pub fn functions<'a>(lines: &[&'a str]) -> Vec<Outline<'a>> {
    let (mut found, mut start) = (Vec::new(), 0);
    for document in lines.chunk_by(|_, next| !next.starts_with("---") && !next.starts_with("...")) {
        let is_ir = document[0].strip_prefix("---").is_some_and(|rest| rest.trim_start().starts_with('|'));
        let body = document.iter().position(|line| value_of(line, "body").is_some()).filter(|_| !is_ir);
        // Stack objects have names too, further in.
        let siblings =
            document.iter().filter(|line| body.is_some_and(|at| indentation(line) == indentation(document[at])));
        if let Some((name, body)) = siblings.filter_map(|line| value_of(line, "name")).next().zip(body) {
            let is_inside = |line: &&&str| line.trim().is_empty() || indentation(line) > indentation(document[body]);
            let length = document[body + 1..].iter().take_while(is_inside).count();
            found.push(Outline { name, body: start + body + 1..start + body + 1 + length });
        }
        start += document.len();
    }
    found
}

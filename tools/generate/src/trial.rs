//! Runs passes on one input in this process, with every check on.

use mirc::cli::capture;
use mirc::passes::driver::UNDECIDED_NOTE;

/// How a run ended. Each text is what mirc printed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Each pass's result is valid and proved to mean what its input does.
    Proved(String),
    Undecided(String),
    /// The input is invalid, or a pass refused it, as for lack of registers.
    Refused(String),
    /// A result is invalid or different.
    Wrong(String),
    Crashed(String),
}

impl Outcome {
    pub fn name(&self) -> &'static str {
        match self {
            Outcome::Proved(_) => "proved",
            Outcome::Undecided(_) => "undecided",
            Outcome::Refused(_) => "refused",
            Outcome::Wrong(_) => "wrong",
            Outcome::Crashed(_) => "crashed",
        }
    }

    pub fn text(&self) -> &str {
        let (Self::Proved(text)
        | Self::Undecided(text)
        | Self::Refused(text)
        | Self::Wrong(text)
        | Self::Crashed(text)) = self;
        text
    }

    /// The first words of the message, without the numbers in it.
    fn gist(&self) -> (&'static str, String) {
        let message = self.text().split_once("after `").map_or(self.text(), |parts| parts.1);
        (self.name(), message.chars().filter(|letter| letter.is_alphabetic()).take(45).collect())
    }
}

/// `flags` are mirc's, such as `-run-pass=greedy,virtregrewriter`.
pub fn trial(flags: &[&str], input: &str) -> Outcome {
    let checks = ["-verify-machineinstrs", "-verify-coalescing", "-verify-regalloc", "--verify-equiv"];
    let run = capture(&[flags, &checks, &["--error-format=short"]].concat(), input.as_bytes());
    let errors = String::from_utf8_lossy(&run.errors).into_owned();
    match run.status {
        0 if errors.contains(UNDECIDED_NOTE) => Outcome::Undecided(errors),
        0 => Outcome::Proved(String::from_utf8_lossy(&run.output).into_owned()),
        1 if errors.contains("error: after `") => Outcome::Wrong(errors),
        1 => Outcome::Refused(errors),
        _ => Outcome::Crashed(errors),
    }
}

/// Drops instructions from `input` for as long as it fails in the same way. Control flow stays as it is.
pub fn shrink(flags: &[&str], input: &str) -> String {
    let gist = trial(flags, input).gist();
    let is_spare =
        |line: &str| line.starts_with("    ") && !line.contains("%bb.") && !line.contains("liveins") && !steers(line);
    let mut lines: Vec<&str> = input.split_inclusive('\n').collect();
    loop {
        let count = lines.len();
        for index in (0..count).rev() {
            if is_spare(lines[index]) {
                let line = lines.remove(index);
                if trial(flags, &lines.concat()).gist() != gist {
                    lines.insert(index, line);
                }
            }
        }
        if lines.len() == count {
            return lines.concat();
        }
    }
}

/// Whether dropping the line would leave exec unbalanced or the function without an end.
fn steers(line: &str) -> bool {
    line.trim_start().starts_with("$exec") || line.contains("S_ENDPGM")
}

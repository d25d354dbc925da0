//! Compares mirc's result with that of an installed llc.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Agreement {
    Same,
    /// llc's result is valid and not shown to be wrong, but it is not mirc's.
    Differs,
    /// llc crashes or refuses the input.
    LlcFails,
    /// llc's result is invalid or computes something else.
    LlcWrong,
}

impl Agreement {
    pub fn name(self) -> &'static str {
        match self {
            Agreement::Same => "same",
            Agreement::Differs => "differs",
            Agreement::LlcFails => "llc-fails",
            Agreement::LlcWrong => "llc-wrong",
        }
    }
}

fn body(output: &str) -> Option<&str> {
    Some(output.split_once("\nbody:")?.1)
}

pub fn compare(llc: &Path, flags: &[&str], input: &str, ours: &str) -> Result<Agreement> {
    let mut file = tempfile::Builder::new().suffix(".mir").tempfile()?;
    file.write_all(input.as_bytes())?;
    let run = Command::new(llc)
        .args(generate::target_flags(input))
        .args(flags)
        .args(["-o", "-"])
        .arg(file.path())
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .output()
        .with_context(|| format!("cannot run {}", llc.display()))?;
    let is_wrong = || mirc::cli::capture(&["equiv", &file.path().to_string_lossy(), "-"], &run.stdout).status == 1;
    Ok(match () {
        () if !run.status.success() => Agreement::LlcFails,
        () if body(&String::from_utf8_lossy(&run.stdout)) == body(ours) => Agreement::Same,
        () if is_wrong() => Agreement::LlcWrong,
        () => Agreement::Differs,
    })
}

//! Runs a test whose RUN lines need a real shell. One shell runs them all, since they share its state.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};

use super::process;
use crate::cli::crash::Crash;
use crate::cli::{Captured, Tool};
use crate::golden::shell::{Line, quote};

/// What mirc lacks for the `llc` commands of these lines. Inside the shell, a refusal would look like any failure.
pub fn lacking(lines: &[Line]) -> Option<String> {
    let mut stages = lines.iter().flat_map(|line| &line.pipelines).flat_map(|pipeline| &pipeline.stages);
    stages.find_map(|stage| {
        let program = stage.words.iter().position(|word| word.trim_start_matches('(') == "llc")?;
        let mut arguments: Vec<OsString> =
            stage.words[program + 1..].iter().map(|word| word.trim_end_matches(')').into()).collect();
        arguments.push("--print-pipeline".into());
        let is_literal = |what: &String| !what.contains('$');
        Tool::Llc.capture(&arguments, &[]).lacking.filter(is_literal)
    })
}

/// The exit status is the number of the first line that fails, counted from 1.
pub fn run(lines: &[String], llc: Option<&Path>, deadline: Instant) -> Result<Captured> {
    let (tools, mirc) = (tempfile::tempdir()?, std::env::current_exe().context("cannot find mirc's own path")?);
    let folder = tools.path().to_string_lossy();
    // A program that is missing does not satisfy `not`, and a crash does so only with `--crash`.
    let mut program = format!(
        "set -o pipefail
not() {{
    local crash=1
    if [ \"$1\" = --crash ]; then crash=0; shift; fi
    \"$@\"
    case $? in 0 | 126 | 127) return 1 ;; {} | 129 | 1[3-9]?) return $crash ;; esac
}}
",
        Crash::STATUS
    );
    for (name, target) in [("mirc", &*mirc), ("FileCheck", &mirc), ("llc", llc.unwrap_or(&mirc))] {
        let target = target.to_string_lossy();
        program +=
            &format!("ln -s \"$(realpath \"$(type -P {})\")\" {}/{name} || exit 1\n", quote(&target), quote(&folder));
    }
    program += &format!("PATH={}:$PATH\n", quote(&folder));
    for (number, line) in (1..).zip(lines) {
        program += &format!("{{ {line}\n}} || exit {}\n", number.min(usize::from(u8::MAX)));
    }
    let mut bash = Command::new("bash");
    // In a group of their own, the shell's children can be ended with it.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut bash, 0);
    process::run(bash.args(["-c", &program]), &[], deadline)
}

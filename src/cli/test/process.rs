//! Runs another program for a test.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::cli::Captured;
use crate::cli::crash::Crash;

/// The test's time ran out while it waited for a program.
#[derive(Debug)]
pub struct TimedOut;

impl std::fmt::Display for TimedOut {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("timed out")
    }
}

impl std::error::Error for TimedOut {}

/// The streams are files: unlike pipes, they cannot fill up or be held open by a grandchild.
pub fn run(command: &mut Command, input: &[u8], deadline: Instant) -> Result<Captured> {
    let (mut stdin, stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    let spawned = command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn();
    let mut child = spawned.with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if Instant::now() >= deadline {
            // If the program leads a process group, this ends the whole group.
            let _ = Command::new("bash").args(["-c", &format!("kill -KILL -- -{}", child.id())]).output();
            child.kill()?;
            child.wait()?;
            return Err(TimedOut.into());
        }
        std::thread::sleep(Duration::from_millis(1));
    };
    let status = status.code().map_or(Crash::STATUS, |code| code as u8);
    Ok(Captured { status, output: contents(stdout)?, errors: contents(stderr)?, lacking: None })
}

fn contents(mut file: File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

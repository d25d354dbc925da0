//! Times one command as a whole process.

use std::io::{Read, Seek, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use wait4::Wait4;

/// A short command is repeated until it has run for this long.
const SAMPLE_TIME: Duration = Duration::from_millis(300);

pub struct Measurement {
    pub median: Duration,
    pub peak_bytes: u64,
}

/// The output goes through a pipe, as it would to FileCheck.
pub fn measure(command: &mut Command, input: &[u8], min_runs: usize) -> Result<Measurement> {
    let (mut times, mut peak_bytes, program) = (Vec::new(), 0, command.get_program().to_owned());
    while times.len() < min_runs || times.iter().sum::<Duration>() < SAMPLE_TIME {
        let mut errors = tempfile::tempfile()?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone()?);
        let started = Instant::now();
        let mut child = command.spawn().with_context(|| format!("cannot start {}", program.display()))?;
        // Both tools read all of their input before they print. One that fails early shows that in its status.
        let _ = child.stdin.take().context("no pipe")?.write_all(input);
        std::io::copy(&mut child.stdout.take().context("no pipe")?, &mut std::io::sink())?;
        let usage = child.wait4()?;
        times.push(started.elapsed());
        if !usage.status.success() {
            let mut text = Vec::new();
            errors.rewind()?;
            errors.take(200).read_to_end(&mut text)?;
            bail!(
                "{}: {}",
                program.display(),
                String::from_utf8_lossy(&text).trim().lines().next().unwrap_or("failed")
            );
        }
        peak_bytes = peak_bytes.max(usage.rusage.maxrss);
    }
    times.sort();
    Ok(Measurement { median: times[times.len() / 2], peak_bytes })
}

//! Reading inputs and replacing outputs.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::console::Console;

const MAX_BYTES: u64 = 1 << 30;

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What diagnostics call the file.
pub fn display_name(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// Reads a file, or standard input for `-`.
pub fn read_bytes(path: &Path, console: &mut Console) -> Result<Vec<u8>> {
    let mut read = || {
        if is_standard_stream(path) {
            return read_limited(console.input, 0);
        }
        let mut file = File::open(path)?;
        let size = file.metadata()?.len();
        read_limited(&mut file, size)
    };
    read().with_context(|| format!("cannot read {}", display_name(path)))
}

fn read_limited(source: &mut dyn Read, expected: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if expected <= MAX_BYTES {
        bytes.reserve_exact(expected as usize + 1);
        source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    }
    ensure!(expected.max(bytes.len() as u64) <= MAX_BYTES, "it is larger than the limit of {} MiB", MAX_BYTES >> 20);
    Ok(bytes)
}

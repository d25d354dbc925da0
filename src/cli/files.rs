//! Reading inputs and replacing outputs.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use memmap2::{Mmap, MmapOptions};

use super::console::Console;

const MAX_BYTES: u64 = crate::parse::MAX_FILE_BYTES as u64;
const MAX_LINKS: usize = 40;
/// Below this, reading a file is quicker than mapping it.
const MAP_FROM_BYTES: u64 = 1 << 17;

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What diagnostics call the file.
pub fn display_name(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// Reads a file, or standard input for `-`.
pub fn read_bytes(path: &Path, console: &mut Console) -> Result<Vec<u8>> {
    if is_standard_stream(path) {
        read_limited(console.input, 0).context("cannot read standard input")
    } else {
        read_file(path)
    }
}

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let mut file = File::open(path)?;
        let size = file.metadata()?.len();
        read_limited(&mut file, size)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// `None` for whatever is better read, or must be.
pub fn map_if_large(path: &Path) -> Option<Mmap> {
    let is_large = !is_standard_stream(path) && (MAP_FROM_BYTES..=MAX_BYTES).contains(&fs::metadata(path).ok()?.len());
    let file = is_large.then(|| File::open(path))?.ok()?;
    // SAFETY: mirc replaces files and never writes into them. `docs/input.md` asks the same of other programs.
    unsafe { MmapOptions::new().populate().map(&file) }.ok()
}

fn read_limited(source: &mut dyn Read, expected: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if expected <= MAX_BYTES {
        bytes.reserve_exact(expected as usize + 1);
        source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    }
    ensure!(
        expected.max(bytes.len() as u64) <= MAX_BYTES,
        "it is larger than the limit of {} MiB",
        (MAX_BYTES + 1) >> 20
    );
    Ok(bytes)
}

/// Writes `pieces` to a file, or to standard output for `-`.
pub fn write(path: &Path, pieces: &[impl AsRef<[u8]>], console: &mut Console) -> Result<()> {
    if is_standard_stream(path) {
        write_pieces(console.output, pieces).context("cannot write the output")
    } else {
        replace(path, pieces)
    }
}

/// Gives the file all of its new contents at once, or leaves it as it was. It keeps its permissions, and a link stays one.
pub fn replace(path: &Path, pieces: &[impl AsRef<[u8]>]) -> Result<()> {
    let attempt = || -> io::Result<()> {
        let existing = fs::metadata(path).ok();
        // Such as /dev/null or a named pipe, which a rename would destroy.
        let is_open_stream =
            ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|name| path.starts_with(name));
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) || is_open_stream {
            return write_pieces(&mut File::options().append(true).open(path)?, pieces);
        }
        // The file that a link leads to may not exist yet.
        let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
        let target = std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS).last().unwrap_or_default();
        let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut draft = tempfile::Builder::new().prefix(".mirc").make_in(folder, |path| File::create_new(path))?;
        existing.map(|metadata| draft.as_file().set_permissions(metadata.permissions())).transpose()?;
        write_pieces(draft.as_file_mut(), pieces)?;
        draft.persist(target).map(drop).map_err(|failure| failure.error)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

fn write_pieces(out: &mut dyn Write, pieces: &[impl AsRef<[u8]>]) -> io::Result<()> {
    let mut out = io::BufWriter::with_capacity(1 << 16, out);
    pieces.iter().try_for_each(|piece| out.write_all(piece.as_ref()))?;
    out.flush()
}

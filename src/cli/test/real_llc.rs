//! Checks that the result of a real llc keeps the meaning of its input.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use anyhow::Result;

use crate::cli::{Captured, Tool, arguments, files};

/// Runs `mirc equiv` on what llc read and wrote, given its arguments and standard streams. `None` if it wrote no MIR.
pub fn compare_with_input(words: &[String], input: &[u8], output: &[u8]) -> Result<Option<Captured>> {
    let written = match arguments::value_of(words, "o") {
        Some(path) if path != "-" => &files::read_file(Path::new(path))?,
        _ => output,
    };
    if !written.starts_with(b"---") {
        return Ok(None);
    }
    let mut result = tempfile::Builder::new().prefix("llc-result-").suffix(".mir").tempfile()?;
    result.write_all(written)?;
    let is_input = |index: &usize| {
        words[*index].ends_with(".mir") && (*index == 0 || words[index - 1] != "-o") && !words[*index].starts_with('-')
    };
    let before = (0..words.len()).find(is_input).map_or("-", |index| &words[index]);
    let target = ["mtriple", "march", "mcpu", "mattr"]
        .into_iter()
        .filter_map(|flag| Some(format!("--{flag}={}", arguments::value_of(words, flag)?)));
    let command: Vec<OsString> = ["equiv".into()]
        .into_iter()
        .chain(target.map(Into::into))
        .chain([before.into(), result.path().into()])
        .collect();
    Ok(Some(Tool::Mirc.capture(&command, input)))
}

//! Checks that the result of a real llc keeps the meaning of its input.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use anyhow::Result;

use crate::cli::{Captured, Tool, arguments, files};

/// With what to tell the user.
pub enum Judgement {
    Sound,
    Doubtful(String),
    Wrong(String),
}

/// Given llc's arguments and standard streams.
pub fn judge(words: &[String], input: &[u8], output: &[u8]) -> Result<Judgement> {
    let Some(verdict) = compare_with_input(words, input, output)? else { return Ok(Judgement::Sound) };
    let text = String::from_utf8_lossy(&[verdict.output, verdict.errors].concat()).into_owned();
    Ok(match verdict.status {
        0 => Judgement::Sound,
        1 => Judgement::Wrong(format!("llc changes what a function computes, which counts as status 1:\n{text}")),
        _ => Judgement::Doubtful(format!("llc's result is not proved equivalent:\n{text}")),
    })
}

/// Runs `mirc equiv` on what llc read and wrote. `None` if it wrote no MIR.
fn compare_with_input(words: &[String], input: &[u8], output: &[u8]) -> Result<Option<Captured>> {
    let written = match arguments::value_of(words, "o") {
        Some(path) if path != "-" => &files::read_file(Path::new(path))?,
        _ => output,
    };
    if !written.starts_with(b"---") {
        return Ok(None);
    }
    let mut result = tempfile::Builder::new().prefix("llc-result-").suffix(".mir").tempfile()?;
    result.write_all(written)?;
    let is_input = |&index: &usize| (index == 0 || words[index - 1] != "-o") && Path::new(&words[index]).is_file();
    let before = (0..words.len()).find(is_input).map_or("-", |index| &words[index]);
    let target = ["mtriple", "march", "mcpu", "mattr"]
        .into_iter()
        .flat_map(|flag| arguments::values_of(words, flag).map(move |value| format!("--{flag}={value}")));
    let command: Vec<OsString> = ["equiv".into()]
        .into_iter()
        .chain(target.map(Into::into))
        .chain([before.into(), result.path().into()])
        .collect();
    Ok(Some(Tool::Mirc.capture(&command, input)))
}

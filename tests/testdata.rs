//! Each `.mir` file under `testdata/` is one test: its RUN lines must pass, with `--verify-equiv`, and what they
//! print must equal the snapshot beside the file.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use libtest_mimic::{Arguments, Failed, Trial};
use mirc::cli::{Captured, TestSettings, Verdict, run_test};
use mirc::golden::update::bodies;

fn main() -> ExitCode {
    let entries = walkdir::WalkDir::new("testdata").sort_by_file_name().into_iter();
    let paths = entries.filter_entry(|entry| entry.file_name() != "Inputs").map(|entry| entry.unwrap().into_path());
    let tests = paths.filter(|path| path.extension().is_some_and(|ending| ending == "mir"));
    let trials = tests.map(|path| Trial::test(path.display().to_string(), move || run(&path))).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn run(path: &Path) -> Result<(), Failed> {
    let settings = TestSettings { llc: None, verify_equiv: true, update: None, timeout: Duration::from_secs(600) };
    let result = run_test(path, &settings);
    if !matches!(result.verdict, Verdict::Passed | Verdict::FailedAsExpected) {
        return Err(format!("{:?}: {}", result.verdict, result.details).into());
    }
    let transcript: String = result.outputs.iter().map(|(command, printed)| transcribe(command, printed)).collect();
    let (path, name) = (std::path::absolute(path)?, path.file_stem().unwrap().to_str().unwrap());
    insta::with_settings!({ snapshot_path => path.parent().unwrap(), prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, without_scratch_folders(&transcript));
    });
    Ok(())
}

/// Headers are long and mostly defaults, so they are kept only where they are the test's subject or simplified.
fn transcribe(command: &str, printed: &Captured) -> String {
    let (output, errors) = (String::from_utf8_lossy(&printed.output), String::from_utf8_lossy(&printed.errors));
    let keeps_headers =
        !output.starts_with("---") || ["=none", "-simplify-mir"].iter().any(|flag| command.contains(flag));
    let describe = |(name, body): (&str, Vec<&str>)| format!("name: {name}\n{}\n", body.join("\n"));
    let output = if keeps_headers { output.into_owned() } else { bodies(&output).into_iter().map(describe).collect() };
    format!("$ {command}\n{errors}{output}").lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// `%t` differs from run to run.
fn without_scratch_folders(text: &str) -> String {
    let prefix = std::env::temp_dir().join("mirc-test-").display().to_string();
    let mut pieces = text.split(&prefix);
    let first = pieces.next().unwrap().to_owned();
    pieces.fold(first, |text, piece| text + "%T" + piece.trim_start_matches(|c: char| c.is_ascii_alphanumeric()))
}

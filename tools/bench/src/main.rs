//! Times mirc beside llc on the same inputs, and prints a Markdown table.

mod measure;
mod rows;
mod shapes;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use measure::{Measurement, measure};
use rows::{ROWS, Row};
use shapes::Shape;

/// Time mirc beside llc, pass by pass
///
/// llc compiles an LLVM IR file (.ll or .bc) up to each pass, to make that pass's input.
/// A .mir file is used as it is, so name the passes that suit it.
#[derive(Parser)]
struct Options {
    #[arg(required_unless_present = "shape")]
    files: Vec<PathBuf>,
    /// Time a built-in input too; may be repeated
    #[arg(long, value_enum)]
    shape: Vec<Shape>,
    /// Multiplies the size of each shape
    #[arg(long, default_value_t = 10)]
    scale: usize,
    /// Give both tools their input through a pipe
    #[arg(long)]
    pipe: bool,
    /// Keep the inputs in this folder, and use those that are in it already
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    /// Time only this row; may be repeated
    #[arg(long, value_parser = ROWS.map(|row| row.name))]
    pass: Vec<String>,
    #[arg(long, default_value = "llc")]
    llc: PathBuf,
    #[arg(long, default_value = "target/release/mirc")]
    mirc: PathBuf,
    #[arg(long, default_value = "amdgcn-amd-amdhsa")]
    triple: String,
    #[arg(long, default_value = "gfx906")]
    cpu: String,
    /// The least number of runs to take the median of
    #[arg(long, default_value_t = 3)]
    runs: usize,
}

fn main() -> Result<()> {
    let (options, mut failures) = (Options::parse(), 0);
    println!(
        "| File | Pass | MIR | llc | mirc | Speed-up | llc's memory | mirc's memory |\n|---|---|--:|--:|--:|--:|--:|--:|"
    );
    let scratch = tempfile::tempdir()?;
    let folder = options.keep.as_deref().unwrap_or(scratch.path());
    std::fs::create_dir_all(folder)?;
    let mut files = options.files.clone();
    for (name, text) in options.shape.iter().map(|shape| shape.file(options.scale)) {
        files.push(folder.join(format!("{}x-{name}", options.scale)));
        std::fs::write(&files[files.len() - 1], text)?;
    }
    for file in &files {
        for row in ROWS.iter().filter(|row| options.pass.is_empty() || options.pass.iter().any(|name| name == row.name))
        {
            let input = options.prepare(file, row.stage, folder)?;
            match options.compare(row, &input) {
                Ok(cells) => {
                    println!("| {} | `{}` | {cells} |", file.file_name().unwrap_or_default().display(), row.name)
                }
                Err(error) => {
                    eprintln!("{}, {}: {error:#}", file.display(), row.name);
                    failures += 1;
                }
            }
        }
    }
    ensure!(failures == 0, "mirc failed on {failures} rows");
    Ok(())
}

impl Options {
    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.args([format!("-mtriple={}", self.triple), format!("-mcpu={}", self.cpu)]);
        command
    }

    /// The MIR of `file` just before `stage`.
    fn prepare(&self, file: &Path, stage: &str, scratch: &Path) -> Result<PathBuf> {
        if file.extension().is_some_and(|ending| ending == "mir") {
            return Ok(file.to_owned());
        }
        let made = scratch.join(format!("{}.{stage}.mir", file.file_stem().unwrap_or_default().display()));
        if !made.exists() {
            let status =
                self.command(&self.llc).arg(format!("-stop-before={stage}")).arg("-o").args([&made, file]).status();
            let status = status.with_context(|| format!("cannot start {}", self.llc.display()))?;
            ensure!(status.success(), "llc cannot compile {} up to {stage}", file.display());
        }
        Ok(made)
    }

    /// llc's cells stay empty where it lacks the pass or fails.
    fn compare(&self, row: &Row, input: &Path) -> Result<String> {
        let piped = self.pipe.then(|| std::fs::read(input)).transpose()?;
        let time = |program| {
            let mut command = self.command(program);
            command.args(row.flags()).args(["-x", "mir", "-o", "-"]).arg(if self.pipe {
                Path::new("-")
            } else {
                input
            });
            measure(&mut command, piped.as_deref().unwrap_or_default(), self.runs)
        };
        let (mirc, llc) =
            (time(&self.mirc)?, time(&self.llc).inspect_err(|error| eprintln!("{}: {error:#}", row.name)).ok());
        let milliseconds = |run: &Measurement| format!("{:.1} ms", run.median.as_secs_f64() * 1e3);
        let memory = |run: &Measurement| format!("{} MiB", run.peak_bytes >> 20);
        let of_llc = |cell: &dyn Fn(&Measurement) -> String| llc.as_ref().map(cell).unwrap_or_default();
        let cells = [
            format!("{:.1} MB", input.metadata()?.len() as f64 / 1e6),
            of_llc(&milliseconds),
            milliseconds(&mirc),
            of_llc(&|llc| format!("{:.1}x", llc.median.div_duration_f64(mirc.median))),
            of_llc(&memory),
            memory(&mirc),
        ];
        Ok(cells.join(" | "))
    }
}

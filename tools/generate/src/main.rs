//! Runs many generated functions through mirc, and through llc if asked.

mod differential;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use generate::{Form, Outcome};

const EXAMPLES: &str = "\
Examples:
  generate --form ssa --first 7
  generate --count 100000 -- -run-pass=register-coalescer
  generate --keep found --shrink -- -run-pass=greedy,virtregrewriter -stress-regalloc=6
  generate --form allocated --llc llc-22 --keep found -- -run-pass=machinelicm";

/// How many failures are printed in full.
const SHOWN: usize = 5;

/// Checks mirc's passes on random valid functions, with the verifier and the equivalence check
#[derive(Parser)]
#[command(after_help = EXAMPLES)]
struct Flags {
    #[arg(long, value_enum, default_value = "virtual")]
    form: Form,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many seeds to try
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// Save each input that fails in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    /// Make the first inputs that fail as small as they can be
    #[arg(long)]
    shrink: bool,
    /// Run this llc too, and compare the function bodies
    #[arg(long, value_name = "PROGRAM")]
    llc: Option<PathBuf>,
    /// Flags for mirc and llc. Without any, the function of the first seed is printed
    #[arg(last = true)]
    flags: Vec<String>,
}

fn main() -> Result<ExitCode> {
    let options = Flags::parse();
    if options.flags.is_empty() {
        print!("{}", generate::function(options.form, options.first));
        return Ok(ExitCode::SUCCESS);
    }
    let (mut counts, mut failures) = (BTreeMap::<&str, u64>::new(), 0);
    for seed in (options.first..).take(options.count as usize) {
        let (kind, is_failure) = options.try_seed(seed, failures < SHOWN)?;
        *counts.entry(kind).or_default() += 1;
        failures += usize::from(is_failure);
    }
    println!("{}", counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect::<Vec<_>>().join(", "));
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Flags {
    /// The name of the outcome, and whether it counts against mirc.
    fn try_seed(&self, seed: u64, is_shown: bool) -> Result<(&'static str, bool)> {
        let flags: Vec<&str> = self.flags.iter().map(String::as_str).collect();
        let mut input = generate::function(self.form, seed);
        let mut outcome = generate::trial(&flags, &input);
        if let Outcome::Proved(output) = &outcome {
            let Some(llc) = &self.llc else { return Ok((outcome.name(), false)) };
            let agreement = differential::compare(llc, &flags, &input, output)?;
            if agreement != differential::Agreement::Same {
                self.save(agreement.name(), seed, &input)?;
            }
            return Ok((agreement.name(), agreement == differential::Agreement::Differs));
        }
        if is_shown && self.shrink {
            input = generate::shrink(&flags, &input);
            outcome = generate::trial(&flags, &input);
        }
        if is_shown {
            println!("seed {seed} is {}: {}", outcome.name(), outcome.text());
        }
        self.save(outcome.name(), seed, &input)?;
        Ok((outcome.name(), true))
    }

    fn save(&self, kind: &str, seed: u64, input: &str) -> Result<()> {
        let Some(folder) = &self.keep else { return Ok(()) };
        let path = folder.join(format!("{kind}-{seed}.mir"));
        std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::write(&path, input))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

//! Lets clap read flags as LLVM's tools write them: long names may have one dash or two.

use std::ffi::OsString;
use std::io;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ValueEnum};

use super::Command;
use super::console::Console;
use super::render::ErrorFormat;
use crate::diagnostic::Diagnostic;
use crate::passes::pipeline::Refusal;

/// The flags of a command, or `None` if they only asked for help or the version, which has been printed.
pub fn parse<C: Command>(arguments: &[OsString], console: &mut Console) -> anyhow::Result<Option<C>> {
    let mut command = with_common_flags(C::command()).no_binary_name(true);
    let arguments = with_two_dashes(arguments, &command);
    console.error_format = requested_format(&arguments).unwrap_or_default();
    let error =
        match command.try_get_matches_from_mut(&arguments).and_then(|mut found| C::from_arg_matches_mut(&mut found)) {
            Ok(flags) => return Ok(Some(flags)),
            Err(error) => error,
        };
    if !error.use_stderr() {
        let text = if error.kind() == ErrorKind::DisplayHelp {
            let (mut command, is_long) = (C::for_help(command), arguments.iter().any(|word| word == "--help"));
            if is_long { command.render_long_help() } else { command.render_help() }.to_string()
        } else {
            error.to_string()
        };
        console.output.write_all(text.as_bytes())?;
        return Ok(None);
    }
    let unknown = error.get(clap::error::ContextKind::InvalidArg).map(ToString::to_string);
    let Some(flag) = unknown
        .as_deref()
        .and_then(|word| word.strip_prefix("--"))
        .filter(|_| error.kind() == ErrorKind::UnknownArgument)
    else {
        let text = error.to_string();
        let summary = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        anyhow::bail!("{}", summary.split_whitespace().collect::<Vec<_>>().join(" "));
    };
    let diagnostic = Diagnostic::unlocated(format!("`{}` has no flag `-{flag}`", command.get_name()));
    let diagnostic = diagnostic.suggesting(flag, command.get_arguments().filter_map(Arg::get_long));
    Err(Refusal::lacking(format!("the flag -{flag}"), diagnostic).into())
}

pub fn with_common_flags(command: clap::Command) -> clap::Command {
    let format = Arg::new("error-format").long("error-format").value_name("FORMAT").help("How errors are printed");
    command.args_override_self(true).arg(format.value_parser(clap::value_parser!(ErrorFormat)).help_heading("Errors"))
}

/// Read ahead of clap, so that its own complaints come in this format too.
fn requested_format(arguments: &[OsString]) -> Option<ErrorFormat> {
    let words: Vec<_> = arguments.iter().filter_map(|word| word.to_str()).collect();
    ErrorFormat::from_str(value_of(&words, "error-format")?, false).ok()
}

fn with_two_dashes(arguments: &[OsString], command: &clap::Command) -> Vec<OsString> {
    let mut words = arguments.iter().cloned();
    let mut rewritten = Vec::with_capacity(arguments.len());
    while let Some(word) = words.next() {
        if word == "--" {
            return rewritten.into_iter().chain([word]).chain(words).collect();
        }
        let Some(flag) = word.to_str().and_then(|text| text.strip_prefix('-')).filter(|flag| !flag.is_empty()) else {
            rewritten.push(word);
            continue;
        };
        let flag = flag.strip_prefix('-').unwrap_or(flag);
        let name = flag.split('=').next().unwrap_or(flag);
        // `-O2` and `-DNAME=1` join their values to a capital letter.
        let is_short = name.len() == 1 || name.starts_with(['O', 'D']);
        let known = command.get_arguments().find(|known| match is_short {
            true => known.get_short().is_some_and(|letter| name.chars().eq([letter])),
            false => known.get_long() == Some(name) || known.get_all_aliases().is_some_and(|all| all.contains(&name)),
        });
        let takes_value = |known: &Arg| {
            matches!(known.get_action(), ArgAction::Set | ArgAction::Append) && !known.is_require_equals_set()
        };
        let mut word = OsString::from(if is_short { "-" } else { "--" });
        word.push(flag);
        // Joining a value to its flag lets it start with a dash, as `-mattr -xnack` does.
        if name == flag
            && known.is_some_and(takes_value)
            && let Some(value) = words.next()
        {
            word.extend(["=".as_ref(), value.as_os_str()]);
        }
        rewritten.push(word);
    }
    rewritten
}

/// Makes a flag take LLVM's optional `=true`, `=false`, `=1` or `=0`.
pub trait Switch: Sized {
    /// For a field of the type `Option<bool>`. clap's attributes must pass an argument.
    fn optional_switch(self, _: ()) -> Arg;

    fn switch(self, default: bool) -> Arg {
        self.optional_switch(()).default_value(if default { "true" } else { "false" }).hide_default_value(!default)
    }
}

impl Switch for Arg {
    fn optional_switch(self, _: ()) -> Arg {
        self.action(ArgAction::Set)
            .value_parser(clap::builder::BoolishValueParser::new())
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .hide_possible_values(true)
    }
}

/// The flags of a command, if they are valid.
pub fn parse_quietly<C: Command>(arguments: &[OsString]) -> Option<C> {
    parse(arguments, &mut Console::new(&mut io::empty(), &mut io::sink(), &mut io::sink(), false)).ok().flatten()
}

/// The last value of one flag among `words`, which may hold others that mirc does not know.
pub fn value_of<'w>(words: &'w [impl AsRef<str>], flag: &str) -> Option<&'w str> {
    values_of(words, flag).last()
}

pub fn values_of<'w>(words: &'w [impl AsRef<str>], flag: &str) -> impl Iterator<Item = &'w str> {
    (0..words.len()).filter_map(move |index| {
        match words[index].as_ref().strip_prefix('-')?.trim_start_matches('-').strip_prefix(flag)? {
            "" => words.get(index + 1).map(AsRef::as_ref),
            rest => rest.strip_prefix('='),
        }
    })
}

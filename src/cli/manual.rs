//! `mirc completions` and `mirc manual`, which describe all the commands together.

use anyhow::Result;
use clap::CommandFactory;

use super::console::Console;
use super::{Command, SUBCOMMANDS, arguments, compile};

/// Print a completion script for a shell
#[derive(clap::Parser)]
#[command(name = "mirc completions")]
pub struct Completions {
    shell: clap_complete::Shell,
}

/// Print the man page
#[derive(clap::Parser)]
#[command(name = "mirc manual")]
pub struct Manual;

/// The main command with its subcommands. An ordinary run defines only the one that it needs.
pub fn all_commands() -> clap::Command {
    let subcommands =
        SUBCOMMANDS.iter().map(|entry| arguments::with_common_flags((entry.definition)()).name(entry.name));
    let main = arguments::with_common_flags(compile::Compile::command());
    main.subcommands(subcommands).args_conflicts_with_subcommands(true).disable_help_subcommand(true)
}

impl Command for Completions {
    fn run(self, console: &mut Console) -> Result<u8> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut all_commands(), "mirc", &mut script);
        Ok(console.output.write_all(&script).map(|()| 0)?)
    }
}

impl Command for Manual {
    fn run(self, console: &mut Console) -> Result<u8> {
        let command = all_commands();
        let page = clap_mangen::Man::new(command.clone());
        page.render_title(console.output)?;
        page.render_name_section(console.output)?;
        writeln!(console.output, ".SH SYNOPSIS\n.B mirc\n[OPTIONS] [INPUT]\n.br\n.B mirc\nCOMMAND [OPTIONS]")?;
        page.render_options_section(console.output)?;
        page.render_extra_section(console.output)?;
        for subcommand in command.get_subcommands() {
            let (page, mut text) = (clap_mangen::Man::new(subcommand.clone()), Vec::new());
            page.render_description_section(&mut text)?;
            page.render_options_section(&mut text)?;
            if subcommand.get_after_help().or(subcommand.get_after_long_help()).is_some() {
                page.render_extra_section(&mut text)?;
            }
            let text = String::from_utf8(text)?.replace(".SH ", ".SS ");
            writeln!(console.output, ".SH \"MIRC {}\"\n{text}", subcommand.get_name().to_uppercase())?;
        }
        Ok(0)
    }
}

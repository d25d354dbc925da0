//! The answers to `--list-passes`, `--list-cpus` and `--print-pipeline`.

use crate::passes::driver::Plan;
use crate::passes::{PASSES, Setting, SettingKind};
use crate::target;

pub fn passes() -> String {
    let mut text = format!("{:32} Reads, verifies and prints\n", "none");
    for pass in PASSES {
        text += &format!("{:32} {}\n", pass.name, pass.summary);
        let aliases = pass.aliases.iter().map(|alias| (alias.to_string(), "Another name for it"));
        let parameters = pass.parameters.iter().map(|setting| (format!("<{}>", usage(setting)), setting.help));
        let options = pass.options.iter().map(|setting| (format!("-{}", usage(setting)), setting.help));
        text.extend(aliases.chain(parameters).chain(options).map(|(name, help)| format!("    {name:28} {help}\n")));
    }
    text
}

fn usage(setting: &Setting) -> String {
    match setting.kind {
        SettingKind::Switch => setting.name.to_owned(),
        SettingKind::Number => format!("{}=N", setting.name),
        SettingKind::Choice(words) => format!("{}={}", setting.name, words.join("|")),
    }
}

pub fn processors() -> String {
    target::processor_names().flat_map(|name| [name, "\n"]).collect()
}

pub fn pipeline(plan: &Plan) -> String {
    plan.steps.iter().flat_map(|step| [&step.label, "\n"]).collect()
}

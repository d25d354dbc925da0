//! The RUN lines of a test and the conditions on it, by lit's conventions.

use super::{condition, shell};
use crate::diagnostic::{Diagnostic, Span};

/// Definitions can double a line's length each, so the result needs a bound.
const MAX_COMMAND_BYTES: usize = 1 << 20;

/// One logical line: continuations are joined and definitions are expanded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunLine {
    pub text: String,
    /// The first physical line.
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Script {
    pub runs: Vec<RunLine>,
    pub expects_failure: bool,
    /// The REQUIRES or UNSUPPORTED condition that rules the test out.
    pub excluded_by: Option<String>,
}

const KEYWORDS: [&str; 7] = ["RUN:", "REDEFINE:", "DEFINE:", "XFAIL:", "REQUIRES:", "UNSUPPORTED:", "END."];

impl Script {
    /// `features` are the names that are true in conditions.
    pub fn parse(source: &str, features: &[&str]) -> Result<Script, Diagnostic> {
        let (mut script, mut definitions) = (Script::default(), Vec::new());
        for line in logical_lines(source) {
            let (keyword, RunLine { text, span }) = line?;
            let fault = |why: String| Diagnostic::at(span, why);
            match keyword {
                "RUN:" => script.runs.push(RunLine { text: expand(text, &definitions).map_err(fault)?, span }),
                "DEFINE:" | "REDEFINE:" => define(&text, &mut definitions).map_err(fault)?,
                _ => script.add_conditions(keyword, &text, features).map_err(fault)?,
            }
        }
        Ok(script)
    }

    fn add_conditions(&mut self, keyword: &str, list: &str, features: &[&str]) -> Result<(), String> {
        for text in list.split(',').map(str::trim).filter(|text| !text.is_empty()) {
            let holds = if text == "*" && keyword == "XFAIL:" { Some(true) } else { condition::holds(text, features) };
            match (keyword, holds.ok_or_else(|| format!("`{text}` is not a condition"))?) {
                ("XFAIL:", true) => self.expects_failure = true,
                ("REQUIRES:", false) | ("UNSUPPORTED:", true) => self.excluded_by = Some(format!("{keyword} {text}")),
                _ => {}
            }
        }
        Ok(())
    }
}

/// The first RUN line of `source`, with its definitions expanded.
pub fn first_run_line(source: &str) -> Option<String> {
    memchr::memmem::find(source.as_bytes(), b"RUN:")?;
    let mut definitions = Vec::new();
    for (keyword, line) in logical_lines(source).map_while(Result::ok) {
        match keyword {
            "RUN:" => return expand(line.text, &definitions).ok(),
            "DEFINE:" | "REDEFINE:" => define(&line.text, &mut definitions).ok()?,
            _ => {}
        }
    }
    None
}

/// Each keyword with the rest of its line.
fn physical_lines(source: &str) -> impl Iterator<Item = (&'static str, &str, Span)> {
    let mut line_end = 0;
    let found = memchr::memchr2_iter(b':', b'.', source.as_bytes()).filter_map(move |mark| {
        let is_candidate = mark >= line_end && mark > 0 && source.as_bytes()[mark - 1].is_ascii_uppercase();
        let keyword = KEYWORDS.into_iter().find(|keyword| is_candidate && source[..=mark].ends_with(keyword))?;
        let (start, rest) =
            (mark + 1 - keyword.len(), source[mark + 1..].lines().next().unwrap_or_default().trim_end());
        line_end = mark + 1 + rest.len();
        Some((keyword, rest.trim_start(), Span::new(start, line_end - start)))
    });
    found
        .filter(|&(keyword, rest, _)| keyword != "END." || rest.is_empty())
        .take_while(|&(keyword, ..)| keyword != "END.")
}

fn logical_lines(source: &str) -> impl Iterator<Item = Result<(&'static str, RunLine), Diagnostic>> {
    let mut lines = physical_lines(source);
    std::iter::from_fn(move || {
        let (keyword, first, span) = lines.next()?;
        let mut text = first.to_owned();
        while text.ends_with('\\') {
            let Some((_, next, _)) = lines.next().filter(|&(other, ..)| other == keyword) else {
                return Some(Err(Diagnostic::at(
                    span,
                    format!("the line ends in `\\`, but no `{keyword}` line follows"),
                )));
            };
            text.pop();
            text.extend([" ", next]);
        }
        Some(Ok((keyword, RunLine { text, span })))
    })
}

fn define(text: &str, definitions: &mut Vec<(String, String)>) -> Result<(), String> {
    let parts = text.split_once('=').map(|(name, value)| (name.trim(), value.trim().to_owned()));
    let (name, value) =
        parts.filter(|(name, _)| name.starts_with("%{") && name.ends_with('}')).ok_or("expected `%{name} = value`")?;
    match definitions.iter_mut().find(|(known, _)| known == name) {
        Some((_, old)) => *old = value,
        None => definitions.push((name.to_owned(), value)),
    }
    Ok(())
}

/// A definition may use earlier ones, so the last is expanded first.
fn expand(text: String, definitions: &[(String, String)]) -> Result<String, String> {
    definitions.iter().rev().try_fold(text, |text, (name, value)| {
        let fits = text.len() + text.matches(name).count() * value.len() <= MAX_COMMAND_BYTES;
        fits.then(|| text.replace(name, value))
            .ok_or_else(|| "the line grows past 1 MiB when it is expanded".to_owned())
    })
}

/// What `%s`, `%S`, `%t` and `%T` stand for.
pub struct Paths {
    pub file: String,
    pub folder: String,
    pub scratch_file: String,
    pub scratch_folder: String,
}

impl Paths {
    /// Fills the paths in, each quoted for the place where it stands.
    pub fn substitute(&self, line: &str) -> String {
        let (mut result, mut open_quote, mut characters) = (String::new(), None, line.chars());
        while let Some(character) = characters.next() {
            let mut ahead = characters.clone();
            match (character, open_quote) {
                ('%', _) => {
                    let letter =
                        ahead.next().and_then(|letter| if letter == '/' { ahead.next() } else { Some(letter) });
                    if let Some(value) = letter.and_then(|letter| self.value_of(letter)) {
                        let quote = open_quote.map(String::from).unwrap_or_default();
                        result.extend([&*quote, &shell::quote(value), &quote]);
                        characters = ahead;
                        continue;
                    }
                }
                ('\\', None | Some('"')) if ahead.next().is_some_and(|next| next != '%') => {
                    result.push(character);
                    result.extend(characters.next());
                    continue;
                }
                ('\'' | '"', None) => open_quote = Some(character),
                _ if open_quote == Some(character) => open_quote = None,
                _ => {}
            }
            result.push(character);
        }
        result
    }

    fn value_of(&self, letter: char) -> Option<&str> {
        match letter {
            's' => Some(&self.file),
            'S' | 'p' => Some(&self.folder),
            't' => Some(&self.scratch_file),
            'T' => Some(&self.scratch_folder),
            '%' => Some("%"),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_continuations_and_expands_definitions() {
        let source = "# DEFINE: %{cpu} = gfx900\r\n# RUN: llc -mcpu=%{cpu}\\\r\n# RUN:   %s\r\n# END.\n# RUN: false";
        let runs = Script::parse(source, &[]).unwrap().runs;
        assert_eq!(runs.iter().map(|run| &run.text).collect::<Vec<_>>(), ["llc -mcpu=gfx900 %s"]);
        assert!(Script::parse("# RUN: llc \\\n", &[]).is_err());
    }

    #[test]
    fn a_path_stays_one_word_inside_any_quotes() {
        let file = "it's $a \"b\";.mir";
        let paths = Paths {
            file: file.into(),
            folder: String::new(),
            scratch_file: String::new(),
            scratch_folder: String::new(),
        };
        let line = shell::parse(&paths.substitute(r#"echo %s "%s" '%s' 5%% %0"#)).unwrap();
        assert_eq!(line.pipelines[0].stages[0].words, ["echo", file, file, file, "5%", "%0"]);
        assert!(!line.needs_shell);
    }
}

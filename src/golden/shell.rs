//! The part of the shell's language that RUN lines are written in: words, pipes, redirections, `&&`, `||` and `;`.

use std::borrow::Cow;

/// Commands that are built into the shell, open a compound command, or start a program by its name.
const SHELL_WORDS: &str = "cd pushd export unset set ulimit umask source . : command exit for while until if case { ! [[ env time timeout xargs sh bash";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    pub pipelines: Vec<Pipeline>,
    /// The line has expansions or compound commands, so `pipelines` is only a rough reading of it.
    pub needs_shell: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pipeline {
    /// Runs only if the previous pipeline's success equals this: `true` after `&&`, `false` after `||`.
    pub condition: Option<bool>,
    pub stages: Vec<Stage>,
}

/// One command of a pipeline.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stage {
    /// An entry for each leading `not`, which tells whether it has `--crash`.
    pub negations: Vec<bool>,
    pub words: Vec<String>,
    pub redirections: Vec<Redirection>,
    /// The command as it is written, after the negations.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Redirection {
    Input(String),
    /// `stream` is 1 for standard output and 2 for standard error.
    Output {
        stream: usize,
        path: String,
        append: bool,
    },
    Duplicate {
        stream: usize,
        of: usize,
    },
}

/// `word` as the shell must be given it.
pub fn quote(word: &str) -> Cow<'_, str> {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "%+,-./:=@_".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")).into() }
}

pub fn parse(text: &str) -> Result<Line, String> {
    let mut parser = Parser { rest: text.trim_start(), needs_shell: false };
    let (mut pipelines, mut condition) = (Vec::new(), None);
    while !parser.rest.is_empty() || condition.is_some() {
        let mut stages = vec![parser.stage()?];
        while !parser.rest.starts_with("||") && parser.eat("|") {
            stages.push(parser.stage()?);
        }
        pipelines.push(Pipeline { condition, stages });
        condition =
            [("&&", true), ("||", false)].into_iter().find(|(token, _)| parser.eat(token)).map(|(_, wanted)| wanted);
        if condition.is_none() && (parser.eat(";;") || parser.eat("&")) {
            parser.needs_shell = true;
        }
        parser.eat(";");
    }
    Ok(Line { pipelines, needs_shell: parser.needs_shell })
}

struct Parser<'a> {
    rest: &'a str,
    needs_shell: bool,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn stage(&mut self) -> Result<Stage, String> {
        let mut stage = Stage::default();
        while self.eat("not ") {
            stage.negations.push(self.eat("--crash "));
        }
        let start = self.rest;
        loop {
            if !self.redirection(&mut stage.redirections)? {
                let Some(word) = self.word()? else { break };
                stage.words.push(word);
            }
        }
        stage.text = start[..start.len() - self.rest.len()].trim_end().to_owned();
        if self.rest.starts_with('#') {
            self.rest = "";
        }
        let program = stage.words.first().ok_or("a command is missing")?;
        self.needs_shell |= SHELL_WORDS.split(' ').any(|word| word == program) || program.contains('=');
        Ok(stage)
    }

    fn redirection(&mut self, all: &mut Vec<Redirection>) -> Result<bool, String> {
        if self.eat("2>&1") {
            all.push(Redirection::Duplicate { stream: 2, of: 1 });
        } else if self.eat("1>&2") || self.eat(">&2") {
            all.push(Redirection::Duplicate { stream: 1, of: 2 });
        } else if let Some(token) =
            ["<<<", "<", "&>", ">&", "2>>", "2>", "1>>", "1>", ">>", ">"].into_iter().find(|token| self.eat(token))
        {
            let path = self.word()?.ok_or_else(|| format!("`{token}` needs a file"))?;
            self.needs_shell |= token == "<<<";
            all.push(match token.starts_with('<') {
                true => Redirection::Input(path),
                false => Redirection::Output {
                    stream: 1 + usize::from(token.starts_with('2')),
                    path,
                    append: token.ends_with(">>"),
                },
            });
            all.extend(token.contains('&').then_some(Redirection::Duplicate { stream: 2, of: 1 }));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn word(&mut self) -> Result<Option<String>, String> {
        let (mut word, mut open_quote, mut characters) = (String::new(), None, self.rest.chars());
        let ends_word = |c: char| c.is_whitespace() || "|&;<>".contains(c);
        if self.rest.is_empty() || self.rest.starts_with(ends_word) || self.rest.starts_with('#') {
            return Ok(None);
        }
        while let Some(character) = characters.clone().next().filter(|&c| open_quote.is_some() || !ends_word(c)) {
            characters.next();
            match (character, open_quote) {
                ('\'' | '"', None) => open_quote = Some(character),
                _ if open_quote == Some(character) => open_quote = None,
                ('\\', None) => word.extend(characters.next()),
                ('\\', Some('"')) if characters.as_str().starts_with(['"', '\\', '$', '`']) => {
                    word.extend(characters.next())
                }
                _ => {
                    // As in lit, `$vgpr0` is a register. Only `$(`, `${` and capitals ask for an expansion.
                    let expands = character == '`'
                        || character == '$'
                            && characters.as_str().starts_with(|c: char| "({".contains(c) || c.is_ascii_uppercase());
                    let is_syntax = word.is_empty() && character == '(' || character == '*' && !word.starts_with('-');
                    self.needs_shell |= expands && open_quote != Some('\'') || is_syntax && open_quote.is_none();
                    word.push(character);
                }
            }
        }
        self.rest = characters.as_str().trim_start();
        open_quote.map_or(Ok(Some(word)), |quote| Err(format!("the quote {quote} is not closed")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_pipes_negations_and_redirections() {
        let line = parse("not --crash llc -passes='a<b>' 2>&1 >out <in | FileCheck x && true").unwrap();
        let stage = &line.pipelines[0].stages[0];
        assert_eq!(
            (&stage.negations[..], &stage.words[..]),
            (&[true][..], &["llc".to_owned(), "-passes=a<b>".to_owned()][..])
        );
        let output = Redirection::Output { stream: 1, path: "out".into(), append: false };
        assert_eq!(
            stage.redirections,
            [Redirection::Duplicate { stream: 2, of: 1 }, output, Redirection::Input("in".into())]
        );
        assert_eq!((line.pipelines[1].condition, line.needs_shell), (Some(true), false));
    }

    #[test]
    fn refuses_incomplete_lines() {
        for text in ["a |", "a &&", "a >", "a 'b", "| a"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}

//! The variables of a check file: their kinds while it is read, their values while it is matched.

use rustc_hash::FxHashMap;

use super::numeric::{Block, Format};

/// Splits a variable's name, such as `REG` or `$global`, off the front of `text`.
pub fn split_name(text: &str) -> Option<(&str, &str)> {
    let bare = text.strip_prefix('$').unwrap_or(text);
    let rest = bare.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    (rest.len() < bare.len() && !bare.starts_with(|c: char| c.is_ascii_digit()))
        .then(|| text.split_at(text.len() - rest.len()))
}

pub fn require_name(text: &str) -> Result<(), String> {
    match split_name(text) {
        Some((_, "")) => Ok(()),
        _ => Err(format!("`{text}` is not a variable's name")),
    }
}

enum Kind {
    Text,
    /// With the line of the first definition.
    Number(Format, Option<usize>),
}

#[derive(Default)]
pub struct Declarations(FxHashMap<String, Kind>);

impl Declarations {
    pub fn declare_text(&mut self, name: &str) -> Result<(), String> {
        require_name(name)?;
        match self.0.entry(name.to_owned()).or_insert(Kind::Text) {
            Kind::Text => Ok(()),
            Kind::Number(..) => Err(format!("`{name}` is already a numeric variable")),
        }
    }

    pub fn declare_number(&mut self, name: &str, format: Format, line: Option<usize>) -> Result<(), String> {
        require_name(name)?;
        match self.0.entry(name.to_owned()).or_insert(Kind::Number(format, line)) {
            Kind::Number(earlier, _) if *earlier == format => Ok(()),
            Kind::Number(..) => Err(format!("`{name}` has another format earlier")),
            Kind::Text => Err(format!("`{name}` is already a string variable")),
        }
    }

    pub fn use_number(&mut self, name: &str, line: Option<usize>) -> Result<Format, String> {
        match self.0.entry(name.to_owned()).or_insert(Kind::Number(Format::UNSIGNED, None)) {
            Kind::Number(_, defined) if line.is_some() && *defined == line => {
                Err(format!("the numeric variable `{name}` cannot be used on the line that defines it"))
            }
            Kind::Number(format, _) => Ok(*format),
            Kind::Text => Err(format!("`{name}` is a string variable, not a number")),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Variables {
    pub texts: FxHashMap<String, Vec<u8>>,
    pub numbers: FxHashMap<String, i128>,
}

impl Variables {
    pub fn text(&self, name: &str) -> Result<&[u8], String> {
        self.texts.get(name).map(Vec::as_slice).ok_or_else(|| undefined(name))
    }

    pub fn number(&self, name: &str) -> Result<i128, String> {
        self.numbers.get(name).copied().ok_or_else(|| undefined(name))
    }

    /// Forgets all but the variables whose names start with `$`.
    pub fn leave_scope(&mut self) {
        self.texts.retain(|name, _| name.starts_with('$'));
        self.numbers.retain(|name, _| name.starts_with('$'));
    }

    /// Takes `NAME=text` or `#NAME=expression`.
    pub fn define(&mut self, definition: &str, declarations: &mut Declarations) -> Result<(), String> {
        let (name, value) = definition.split_once('=').ok_or("it has no `=`")?;
        let Some(name) = name.strip_prefix('#') else {
            declarations.declare_text(name)?;
            self.texts.entry(name.to_owned()).or_insert_with(|| value.into());
            return Ok(());
        };
        let block = Block::parse(&format!("{name}:{value}"), None, declarations)?;
        let (name, value) = block.defines.zip(block.value).ok_or("it has no value")?;
        self.numbers.insert(name, value.evaluate(self)?);
        Ok(())
    }
}

fn undefined(name: &str) -> String {
    format!("the variable `{name}` is not defined")
}

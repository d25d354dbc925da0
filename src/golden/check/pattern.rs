//! What follows a directive: fixed text, `{{expressions}}` and `[[variables]]`.

use std::ops::Range;

use super::Options;
use super::numeric::{Block, Expression, Format};
use super::variables::{Declarations, Variables, require_name};
use crate::golden::regex::{Regex, Search};

#[derive(Clone, Debug)]
enum Parameter {
    Text(String),
    Number(Expression, Format),
}

#[derive(Clone, Debug)]
struct Definition {
    name: String,
    group: usize,
    /// `None` for a string variable.
    format: Option<Format>,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub regex: Regex,
    parameters: Vec<Parameter>,
    definitions: Vec<Definition>,
}

impl Pattern {
    pub fn literal(text: &str, options: &Options) -> Pattern {
        let mut pattern = Pattern::new(options);
        pattern.regex.push_text(text);
        pattern
    }

    /// The line feed before an empty line.
    pub fn empty_line(options: &Options) -> Result<Pattern, String> {
        let mut pattern = Pattern::literal("\n", options);
        pattern.regex.push_expression("$").map(|()| pattern)
    }

    pub fn parse(
        mut text: &str,
        whole_line: bool,
        line: Option<usize>,
        options: &Options,
        declarations: &mut Declarations,
    ) -> Result<Pattern, String> {
        let mut pattern = Pattern::new(options);
        if whole_line {
            pattern.regex.push_expression(if options.strict_whitespace { "^" } else { "^ *" })?;
        }
        while !text.is_empty() {
            if let Some(rest) = text.strip_prefix("{{") {
                let (expression, rest) = rest.split_once("}}").ok_or("`{{` has no `}}`")?;
                pattern.push_expression(expression)?;
                text = rest;
            } else if let Some(rest) = text.strip_prefix("[[").filter(|rest| !rest.starts_with('[')) {
                let length = block_length(rest)?;
                pattern.push_block(&rest[..length], line, declarations)?;
                text = &rest[length + 2..];
            } else {
                let next = text.as_bytes()[1..].windows(2).position(|pair| pair == b"{{" || pair == b"[[");
                let (fixed, rest) = text.split_at(next.map_or(text.len(), |at| at + 1));
                pattern.regex.push_text(fixed);
                text = rest;
            }
        }
        if whole_line {
            pattern.regex.push_expression(if options.strict_whitespace { "$" } else { " *$" })?;
        }
        Ok(pattern)
    }

    fn new(options: &Options) -> Pattern {
        Pattern { regex: Regex::new(options.ignore_case), parameters: Vec::new(), definitions: Vec::new() }
    }

    fn push_expression(&mut self, source: &str) -> Result<(), String> {
        self.regex.push_expression(source).map_err(|why| format!("`{source}` is not a regular expression: {why}"))
    }

    fn push_parameter(&mut self, parameter: Parameter) {
        self.regex.push_parameter(self.parameters.len());
        self.parameters.push(parameter);
    }

    fn push_block(&mut self, text: &str, line: Option<usize>, declarations: &mut Declarations) -> Result<(), String> {
        if let Some(numeric) = text.strip_prefix('#').or(is_line_offset(text).then_some(text)) {
            return self.push_number(Block::parse(numeric, line, declarations)?);
        }
        if let Some((name, expression)) = text.split_once(':') {
            declarations.declare_text(name)?;
            let group = self.regex.open_group();
            if !expression.is_empty() {
                self.push_expression(expression)?;
            }
            self.regex.close_group(group);
            self.definitions.push(Definition { name: name.to_owned(), group, format: None });
            return Ok(());
        }
        require_name(text)?;
        match self.definitions.iter().rfind(|definition| definition.name == text && definition.format.is_none()) {
            Some(definition) => self.regex.push_back_reference(definition.group),
            None => self.push_parameter(Parameter::Text(text.to_owned())),
        }
        Ok(())
    }

    fn push_number(&mut self, Block { format, defines, value }: Block) -> Result<(), String> {
        let definition = defines.map(|name| Definition { name, group: self.regex.open_group(), format: Some(format) });
        match value {
            Some(expression) => self.push_parameter(Parameter::Number(expression, format)),
            None => self.push_expression(&format.wildcard())?,
        }
        if let Some(definition) = definition {
            self.regex.close_group(definition.group);
            self.definitions.push(definition);
        }
        Ok(())
    }

    pub fn has_variables(&self) -> bool {
        !self.parameters.is_empty() || self.definitions.iter().any(|definition| definition.format.is_none())
    }

    /// The text that each use of a variable stands for now.
    pub fn arguments(&self, variables: &Variables) -> Result<Vec<Vec<u8>>, String> {
        let argument = |parameter: &Parameter| match parameter {
            Parameter::Text(name) => variables.text(name).map(<[u8]>::to_vec),
            Parameter::Number(expression, format) => format.write(expression.evaluate(variables)?).map(Vec::from),
        };
        self.parameters.iter().map(argument).collect()
    }

    /// "`NAME` is `value`" for each string variable that the pattern uses.
    pub fn describe_variables(&self, variables: &Variables) -> Vec<String> {
        let describe = |parameter: &Parameter| match parameter {
            Parameter::Text(name) | Parameter::Number(Expression::Variable(name), _) => {
                let text = variables.text(name).map(|text| String::from_utf8_lossy(text).into_owned());
                Some(format!("{name} is `{}`", text.or(variables.number(name).map(|n| n.to_string())).ok()?))
            }
            Parameter::Number(..) => None,
        };
        self.parameters.iter().filter_map(describe).collect()
    }

    /// Finds the first match within `region` of `input`, and gives the variables that it defines their values.
    pub fn find(
        &self,
        input: &[u8],
        region: Range<usize>,
        variables: &mut Variables,
    ) -> Result<Option<Range<usize>>, String> {
        let (offset, text) = (region.start, &input[region]);
        let Some(captures) = Search::new(&self.regex, &self.arguments(variables)?, text).first() else {
            return Ok(None);
        };
        for Definition { name, group, format } in &self.definitions {
            let value = &text[captures.group(*group)];
            match format {
                Some(format) => {
                    _ = variables.numbers.insert(name.clone(), format.read(&String::from_utf8_lossy(value))?)
                }
                None => _ = variables.texts.insert(name.clone(), value.to_vec()),
            }
        }
        let found = captures.group(0);
        Ok(Some(offset + found.start..offset + found.end))
    }
}

/// The older spelling without `#`: `@LINE`, `@LINE+1` or `@LINE-1`.
fn is_line_offset(text: &str) -> bool {
    let is_offset = |rest: &str| rest.strip_prefix(['+', '-']).is_some_and(|digits| digits.parse::<u64>().is_ok());
    text.strip_prefix("@LINE").is_some_and(|rest| rest.is_empty() || is_offset(rest))
}

/// The distance to the `]]` that closes a block, stepping over the sets of a regular expression.
fn block_length(text: &str) -> Result<usize, String> {
    let (bytes, mut depth, mut at) = (text.as_bytes(), 0, 0);
    loop {
        match bytes.get(at..).unwrap_or_default() {
            [b']', b']', ..] if depth == 0 => return Ok(at),
            [b']', ..] if depth == 0 => return Err("`]` has no `[` in this variable".into()),
            [b']', ..] => depth -= 1,
            [b'[', ..] => depth += 1,
            [b'\\', ..] => at += 1,
            [] => return Err("`[[` has no `]]`".into()),
            _ => {}
        }
        at += 1;
    }
}

//! Numeric blocks: `[[#%x, NAME: BASE + 1]]`.

use super::variables::{Declarations, Variables, split_name};

const MAX_OPERANDS: usize = 200;

/// How a number is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// One of `u`, `d`, `x` and `X`.
    letter: char,
    min_digits: usize,
    prefixed: bool,
}

impl Format {
    pub const UNSIGNED: Format = Format { letter: 'u', min_digits: 0, prefixed: false };

    /// The regular expression of any number in this format.
    pub fn wildcard(self) -> String {
        let (lead, letters) = match self.letter {
            'd' => ("-?", ""),
            'x' => (self.prefix(), "a-f"),
            'X' => (self.prefix(), "A-F"),
            _ => ("", ""),
        };
        match self.min_digits {
            0 => format!("{lead}[0-9{letters}]+"),
            digits => format!("{lead}([1-9{letters}][0-9{letters}]*)?[0-9{letters}]{{{digits}}}"),
        }
    }

    pub fn write(self, value: i128) -> Result<String, String> {
        let (magnitude, width, prefix) = (value.unsigned_abs(), self.min_digits, self.prefix());
        match self.letter {
            'd' if value < 0 => Ok(format!("-{magnitude:0width$}")),
            _ if value < 0 => Err(format!("the value {value} needs the signed format `%d`")),
            'x' => Ok(format!("{prefix}{magnitude:0width$x}")),
            'X' => Ok(format!("{prefix}{magnitude:0width$X}")),
            _ => Ok(format!("{magnitude:0width$}")),
        }
    }

    pub fn read(self, text: &str) -> Result<i128, String> {
        let radix = if self.is_hexadecimal() { 16 } else { 10 };
        i128::from_str_radix(&text[self.prefix().len()..], radix)
            .map_err(|_| format!("{text} does not fit in 128 bits"))
    }

    fn is_hexadecimal(self) -> bool {
        matches!(self.letter, 'x' | 'X')
    }

    fn prefix(self) -> &'static str {
        if self.prefixed { "0x" } else { "" }
    }

    /// Also tells whether the text gives the letter.
    fn parse(text: &str) -> Option<(Format, bool)> {
        let rest = text.trim().strip_prefix('%')?;
        let (prefixed, rest) = rest.strip_prefix('#').map_or((false, rest), |rest| (true, rest));
        let letter = rest.chars().next_back().filter(|letter| "udxX".contains(*letter));
        let min_digits = match &rest[..rest.len() - usize::from(letter.is_some())] {
            "" => 0,
            precision => precision.strip_prefix('.')?.parse::<u8>().ok()?.into(),
        };
        let format = Format { letter: letter.unwrap_or('u'), min_digits, prefixed };
        (!prefixed || format.is_hexadecimal()).then_some((format, letter.is_some()))
    }
}

type Operation = fn(i128, i128) -> Option<i128>;

#[derive(Clone, Debug)]
pub enum Expression {
    Constant(i128),
    Variable(String),
    Binary(Operation, Box<[Expression; 2]>),
}

impl Expression {
    pub fn evaluate(&self, variables: &Variables) -> Result<i128, String> {
        match self {
            Expression::Constant(value) => Ok(*value),
            Expression::Variable(name) => variables.number(name),
            Expression::Binary(operation, operands) => {
                operation(operands[0].evaluate(variables)?, operands[1].evaluate(variables)?)
                    .ok_or_else(|| "the expression overflows or divides by zero".into())
            }
        }
    }
}

/// What stands between `[[#` and `]]`.
pub struct Block {
    pub format: Format,
    pub defines: Option<String>,
    pub value: Option<Expression>,
}

impl Block {
    /// `line` is the directive's line, which a pattern from the command line lacks.
    pub fn parse(text: &str, line: Option<usize>, declarations: &mut Declarations) -> Result<Block, String> {
        let (written, text) = match text.split_once(',').filter(|(format, _)| !format.contains('(')) {
            Some((format, rest)) => (
                Format::parse(format).ok_or_else(|| format!("`{format}` is not a format such as `%d` or `%#.8x`"))?,
                rest,
            ),
            None => ((Format::UNSIGNED, false), text),
        };
        let (defines, text) = text.split_once(':').map_or((None, text), |(name, rest)| (Some(name.trim()), rest));
        let mut parser = Parser { rest: text.trim(), line, declarations, formats: Vec::new(), operands: 0 };
        let value = if parser.eat("==") || !parser.rest.is_empty() { Some(parser.sum()?) } else { None };
        if !parser.rest.is_empty() {
            return Err(format!("expected `+` or `-` at `{}`", parser.rest));
        }
        let format = match (written, &parser.formats[..]) {
            ((format, true), _) | ((format, false), []) => format,
            (_, [first, others @ ..]) if others.iter().all(|other| other == first) => *first,
            _ => {
                return Err(
                    "the variables have different formats, so the expression needs its own, such as `%u,`".into()
                );
            }
        };
        if let Some(name) = defines {
            declarations.declare_number(name, format, line)?;
        }
        Ok(Block { format, defines: defines.map(str::to_owned), value })
    }
}

struct Parser<'a> {
    rest: &'a str,
    line: Option<usize>,
    declarations: &'a mut Declarations,
    /// Those of the variables read so far.
    formats: Vec<Format>,
    operands: usize,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(format!("the expression lacks a `{token}`")) }
    }

    fn sum(&mut self) -> Result<Expression, String> {
        let mut left = self.operand()?;
        loop {
            let operation: Operation = match () {
                () if self.eat("+") => i128::checked_add,
                () if self.eat("-") => i128::checked_sub,
                () => return Ok(left),
            };
            left = Expression::Binary(operation, Box::new([left, self.operand()?]));
        }
    }

    fn operand(&mut self) -> Result<Expression, String> {
        self.operands += 1;
        if self.operands > MAX_OPERANDS {
            return Err(format!("the expression has more than {MAX_OPERANDS} operands"));
        }
        if self.eat("(") {
            let inner = self.sum()?;
            return self.expect(")").map(|()| inner);
        }
        if self.eat("@LINE") {
            self.formats.push(Format::UNSIGNED);
            return Ok(Expression::Constant(self.line.ok_or("`@LINE` has no value on the command line")? as i128));
        }
        let Some((name, rest)) = split_name(self.rest) else { return self.literal() };
        self.rest = rest.trim_start();
        if self.eat("(") {
            return self.call(name);
        }
        self.formats.push(self.declarations.use_number(name, self.line)?);
        Ok(Expression::Variable(name.to_owned()))
    }

    fn call(&mut self, name: &str) -> Result<Expression, String> {
        let operation: Operation = match name {
            "add" => i128::checked_add,
            "sub" => i128::checked_sub,
            "mul" => i128::checked_mul,
            "div" => i128::checked_div,
            "max" => |a, b| Some(a.max(b)),
            "min" => |a, b| Some(a.min(b)),
            _ => return Err(format!("`{name}` is not one of the functions add, sub, mul, div, max and min")),
        };
        let left = self.sum()?;
        self.expect(",")?;
        let right = self.sum()?;
        self.expect(")").map(|()| Expression::Binary(operation, Box::new([left, right])))
    }

    fn literal(&mut self) -> Result<Expression, String> {
        let (sign, text) = self.rest.strip_prefix('-').map_or((1, self.rest), |rest| (-1, rest));
        let (word, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(text.len()));
        let (radix, digits) = match word.as_bytes() {
            [b'0', b'x' | b'X', ..] => (16, &word[2..]),
            [b'0', b'b' | b'B', ..] => (2, &word[2..]),
            [b'0', b'o', ..] => (8, &word[2..]),
            [b'0', _, ..] => (8, word),
            _ => (10, word),
        };
        let value = i128::from_str_radix(digits, radix);
        let value = value.map_err(|_| format!("expected a number or a variable at `{}]]`", self.rest))?;
        self.rest = rest.trim_start();
        Ok(Expression::Constant(sign * value))
    }
}

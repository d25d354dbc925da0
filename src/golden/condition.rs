//! The conditions of REQUIRES, UNSUPPORTED and XFAIL lines: feature names with `!`, `&&`, `||` and parentheses.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_until, take_while1};
use nom::character::complete::space0;
use nom::combinator::{all_consuming, map_res, recognize};
use nom::multi::{many1_count, separated_list1};
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

use super::Regex;

/// Bounds the nesting, too.
const MAX_LENGTH: usize = 500;

/// Whether `text` is true when exactly `features` are, or `None` if it is malformed.
pub fn holds(text: &str, features: &[&str]) -> Option<bool> {
    let mut whole = all_consuming(|text| any_of(text, features));
    (text.len() <= MAX_LENGTH).then(|| whole.parse(text).ok().map(|(_, value)| value))?
}

fn any_of<'a>(text: &'a str, features: &[&str]) -> IResult<&'a str, bool> {
    let all_of = separated_list1(tag("&&"), |text| operand(text, features)).map(|values| !values.contains(&false));
    separated_list1(tag("||"), all_of).map(|values| values.contains(&true)).parse(text)
}

fn operand<'a>(text: &'a str, features: &[&str]) -> IResult<&'a str, bool> {
    let word = take_while1(|c: char| c.is_ascii_alphanumeric() || "-+=._".contains(c));
    let name = recognize(many1_count(alt((word, delimited(tag("{{"), take_until("}}"), tag("}}"))))));
    let choices = (
        preceded(tag("!"), |text| operand(text, features)).map(|value| !value),
        delimited(tag("("), |text| any_of(text, features), tag(")")),
        map_res(name, |name| is_available(name, features)),
    );
    delimited(space0, alt(choices), space0).parse(text)
}

/// A name may hold `{{regular expressions}}`.
fn is_available(name: &str, features: &[&str]) -> Result<bool, String> {
    let mut regex = Regex::parse("^")?;
    for piece in name.split("{{") {
        let (expression, fixed) = piece.split_once("}}").unwrap_or(("()", piece));
        regex.push_expression(expression)?;
        regex.push_text(fixed);
    }
    regex.push_expression("$")?;
    Ok(name == "true" || features.iter().any(|feature| regex.is_match(feature)))
}

#[cfg(test)]
mod tests {
    use super::holds;

    #[test]
    fn evaluates_with_the_usual_precedence() {
        let features = ["a", "system-linux"];
        assert_eq!(holds("a || b && c", &features), Some(true));
        assert_eq!(holds("(a || b) && !a", &features), Some(false));
        assert_eq!(holds(" system-{{l.*}} ", &features), Some(true));
        assert_eq!(holds("system", &features), Some(false));
        assert_eq!(holds("a &&", &features), None);
    }
}

//! Turns an expression's text into steps.

use super::{ByteSet, Regex, Step};

const MAX_NESTING: usize = 100;
const MAX_BOUND: usize = 255;
const MAX_STEPS: usize = 100_000;

type Steps = Result<Vec<Step>, String>;

pub(super) fn compile(source: &str, regex: &mut Regex) -> Steps {
    let first_group = regex.groups;
    Compiler { rest: source.as_bytes(), regex, depth: 0, first_group }.alternatives()
}

struct Compiler<'a> {
    rest: &'a [u8],
    regex: &'a mut Regex,
    depth: usize,
    first_group: usize,
}

impl Compiler<'_> {
    fn eat(&mut self, text: &[u8]) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn alternatives(&mut self) -> Steps {
        let mut steps = self.sequence()?;
        while self.eat(b"|") {
            let other = self.sequence()?;
            steps.push(Step::Jump(other.len() as isize + 1));
            steps.insert(0, Step::Fork(steps.len() as isize + 1));
            steps.extend(other);
        }
        Ok(steps)
    }

    fn sequence(&mut self) -> Steps {
        let (mut steps, before) = (Vec::new(), self.rest.len());
        while self.rest.first().is_some_and(|&byte| byte != b'|' && (byte != b')' || self.depth == 0)) {
            let atom = self.atom()?;
            match self.repetition()? {
                Some(_) if matches!(atom[..], [Step::LineStart]) => return Err("`^` cannot be repeated".into()),
                Some((min, max)) => repeat(&atom, min, max, &mut steps)?,
                None => steps.extend(atom),
            }
        }
        if self.rest.len() == before { Err("an alternative is empty".into()) } else { Ok(steps) }
    }

    fn atom(&mut self) -> Steps {
        if self.repetition()?.is_some() {
            return Err("a repetition has nothing to repeat".into());
        }
        let step = match self.next() {
            Some(b'(') => return self.group(),
            Some(b'^') => Step::LineStart,
            Some(b'$') => Step::LineEnd,
            Some(b'.') => self.one_of(ByteSet::default().others_in_line()),
            Some(b'[') if self.eat(b"[:<:]]") => Step::WordStart,
            Some(b'[') if self.eat(b"[:>:]]") => Step::WordEnd,
            Some(b'[') => self.bracket().map(|set| self.one_of(set))?,
            Some(b'\\') => self.escape()?,
            Some(b')') | None => return Err("`)` has no `(`".into()),
            Some(byte) => self.literal(byte),
        };
        Ok(vec![step])
    }

    fn group(&mut self) -> Steps {
        if self.depth == MAX_NESTING {
            return Err(format!("groups nest more than {MAX_NESTING} deep"));
        }
        self.regex.groups += 1;
        let slot = 2 * self.regex.groups;
        let mut steps = vec![Step::Mark(slot)];
        if !self.rest.starts_with(b")") {
            self.depth += 1;
            steps.extend(self.alternatives()?);
            self.depth -= 1;
        }
        steps.push(Step::Mark(slot + 1));
        if self.eat(b")") { Ok(steps) } else { Err("`(` has no `)`".into()) }
    }

    fn escape(&mut self) -> Result<Step, String> {
        match self.next().ok_or("it ends in a backslash")? {
            digit @ b'1'..=b'9' => {
                let group = usize::from(digit - b'0');
                if group > self.regex.groups - self.first_group {
                    return Err(format!("`\\{group}` names no earlier group"));
                }
                self.regex.referenced.push(group);
                Ok(Step::BackReference(group))
            }
            byte => Ok(self.literal(byte)),
        }
    }

    fn literal(&mut self, byte: u8) -> Step {
        let mut set = ByteSet::default();
        self.add(&mut set, byte);
        self.one_of(set)
    }

    fn one_of(&mut self, set: ByteSet) -> Step {
        self.regex.spans_lines |= set.contains(b'\n');
        Step::Run { set, min: 1, max: 1 }
    }

    fn add(&self, set: &mut ByteSet, byte: u8) {
        set.insert(byte);
        if self.regex.ignore_case {
            set.insert(byte.to_ascii_lowercase());
            set.insert(byte.to_ascii_uppercase());
        }
    }

    fn bracket(&mut self) -> Result<ByteSet, String> {
        let (negated, mut set, mut first) = (self.eat(b"^"), ByteSet::default(), true);
        while first || !self.eat(b"]") {
            if self.eat(b"[:") {
                let belongs = class(self.until(b":]")?)?;
                (0..128).filter(belongs).for_each(|byte| self.add(&mut set, byte));
            } else if !first && self.rest.starts_with(b"-") && !self.rest.starts_with(b"-]") {
                return Err("`-` must be first or last in a set, or form a range".into());
            } else {
                let low = self.member()?;
                let high = if !self.rest.starts_with(b"-]") && self.eat(b"-") { self.member()? } else { low };
                if high < low {
                    return Err("a range runs backward".into());
                }
                (low..=high).for_each(|byte| self.add(&mut set, byte));
            }
            first = false;
        }
        Ok(if negated { set.others_in_line() } else { set })
    }

    fn member(&mut self) -> Result<u8, String> {
        let name = match self.rest {
            [b'[', mark @ (b'.' | b'='), rest @ ..] => {
                self.rest = rest;
                self.until(&[*mark, b']'])?
            }
            _ => return self.next().ok_or_else(|| "`[` has no `]`".into()),
        };
        if let [byte] = name { Ok(*byte) } else { Err("a collating element must be one character".into()) }
    }

    fn until(&mut self, end: &[u8]) -> Result<&[u8], String> {
        let length = memchr::memmem::find(self.rest, end).ok_or("`[` has no `]`")?;
        let text = &self.rest[..length];
        self.rest = &self.rest[length + end.len()..];
        Ok(text)
    }

    fn repetition(&mut self) -> Result<Option<(usize, usize)>, String> {
        let bounds = match self.rest {
            [b'*', ..] => (0, usize::MAX),
            [b'+', ..] => (1, usize::MAX),
            [b'?', ..] => (0, 1),
            [b'{', b'0'..=b'9', ..] => return self.bounds().map(Some),
            _ => return Ok(None),
        };
        self.next();
        Ok(Some(bounds))
    }

    fn bounds(&mut self) -> Result<(usize, usize), String> {
        self.next();
        let text = String::from_utf8_lossy(self.until(b"}").map_err(|_| "`{` has no `}`")?);
        let count = |digits: &str| digits.parse().ok().filter(|&count| count <= MAX_BOUND);
        let bounds = match text.split_once(',') {
            None => count(&text).zip(count(&text)),
            Some((min, "")) => count(min).zip(Some(usize::MAX)),
            Some((min, max)) => count(min).zip(count(max)),
        };
        bounds
            .filter(|(min, max)| min <= max)
            .ok_or_else(|| format!("`{{{text}}}` is not a range within 0 to {MAX_BOUND}"))
    }
}

fn class(name: &[u8]) -> Result<fn(&u8) -> bool, String> {
    Ok(match name {
        b"alnum" => u8::is_ascii_alphanumeric,
        b"alpha" => u8::is_ascii_alphabetic,
        b"blank" => |byte| b" \t".contains(byte),
        b"cntrl" => u8::is_ascii_control,
        b"digit" => u8::is_ascii_digit,
        b"graph" => u8::is_ascii_graphic,
        b"lower" => u8::is_ascii_lowercase,
        b"print" => |byte| (b' '..=b'~').contains(byte),
        b"punct" => u8::is_ascii_punctuation,
        b"space" => |byte| b" \t\n\x0b\x0c\r".contains(byte),
        b"upper" => u8::is_ascii_uppercase,
        b"xdigit" => u8::is_ascii_hexdigit,
        _ => return Err(format!("`{}` is not a character class", name.escape_ascii())),
    })
}

fn repeat(atom: &[Step], min: usize, max: usize, steps: &mut Vec<Step>) -> Result<(), String> {
    if let [Step::Run { set, .. }] = *atom {
        steps.push(Step::Run { set, min, max });
        return Ok(());
    }
    let optional = if max == usize::MAX { 1 } else { max - min };
    if steps.len() + (min + optional) * atom.len() > MAX_STEPS {
        return Err("its repetitions are too large".into());
    }
    let length = atom.len() as isize;
    (0..min).for_each(|_| steps.extend_from_slice(atom));
    for remaining in (1..=optional as isize).rev() {
        steps.push(Step::Fork(remaining * (length + 1) + isize::from(max == usize::MAX)));
        steps.extend_from_slice(atom);
    }
    if max == usize::MAX {
        steps.push(Step::Jump(-length - 1));
    }
    Ok(())
}

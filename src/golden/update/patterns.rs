//! Turns a printed body into patterns in which virtual registers are variables, named after their defining opcodes.

use rustc_hash::FxHashMap;

const SHORT_NAMES: [(&str, &str); 11] = [
    ("IMPLICIT_DEF", "DEF"),
    ("GLOBAL_VALUE", "GV"),
    ("CONSTANT", "C"),
    ("FCONSTANT", "C"),
    ("MERGE_VALUES", "MV"),
    ("UNMERGE_VALUES", "UV"),
    ("INTRINSIC", "INT"),
    ("INTRINSIC_W_SIDE_EFFECTS", "INT"),
    ("INSERT_VECTOR_ELT", "IVEC"),
    ("EXTRACT_VECTOR_ELT", "EVEC"),
    ("SHUFFLE_VECTOR", "SHUF"),
];

/// One pattern for each line, with the line's indentation.
pub fn generalize(body: &[&str]) -> Vec<String> {
    let length = body.iter().rposition(|line| !line.trim().is_empty()).map_or(0, |last| last + 1);
    let mut names = Names::default();
    body[..length].iter().map(|line| names.generalize(line)).collect()
}

#[derive(Default)]
struct Names<'a> {
    of_register: FxHashMap<&'a str, String>,
    taken: FxHashMap<String, usize>,
}

impl<'a> Names<'a> {
    fn generalize(&mut self, line: &'a str) -> String {
        let (definitions_end, opcode) = definitions(line).unwrap_or_default();
        let (mut pattern, mut rest) = (String::new(), line);
        while let Some(at) = rest.find('%') {
            let digits = rest[at + 1..].bytes().take_while(u8::is_ascii_digit).count();
            let (register, is_defined) = (&rest[at..at + 1 + digits], line.len() - rest.len() + at < definitions_end);
            pattern += &escape(&rest[..at]);
            rest = &rest[at + register.len()..];
            if is_defined && !self.of_register.contains_key(register) {
                let name = self.fresh(opcode);
                self.of_register.insert(register, name);
            }
            match self.of_register.get(register) {
                Some(name) => pattern.extend(["[[", name, if is_defined { ":%[0-9]+]]" } else { "]]" }]),
                None => pattern += register,
            }
        }
        pattern + &escape(rest)
    }

    fn fresh(&mut self, opcode: &str) -> String {
        let stem = opcode.strip_prefix("G_").unwrap_or(opcode);
        // LLVM's script cuts these to seven letters. Doing the same keeps its files unchanged.
        let stem = stem.get(..7).filter(|_| stem.ends_with("_PSEUDO")).unwrap_or(stem);
        let stem = SHORT_NAMES.iter().find(|(long, _)| *long == stem).map_or(stem, |(_, short)| short);
        let stem = if stem.ends_with(|c: char| c.is_ascii_digit()) { format!("{stem}_") } else { stem.to_owned() };
        let count = self.taken.entry(stem.clone()).or_default();
        *count += 1;
        if *count == 1 { stem } else { format!("{stem}{}", *count - 1) }
    }
}

/// Where the definitions end, and the opcode, if the line defines numbered virtual registers and nothing else.
fn definitions(line: &str) -> Option<(usize, &str)> {
    let (left, right) = line.split_once(" = ")?;
    let is_numbered = |operand: &str| {
        let register = operand.trim_start().trim_start_matches("dead ").trim_start_matches("undef ");
        register.strip_prefix('%').is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()))
    };
    let opcode = right.split(' ').find(|word| word.starts_with(|c: char| c.is_ascii_uppercase()))?;
    left.split(", ").all(is_numbered).then_some((left.len(), opcode))
}

/// Fixed text as a pattern that matches it.
pub fn escape(text: &str) -> String {
    text.replace("{{", "{{[{][{]}}").replace("[[", r"{{\[\[}}")
}

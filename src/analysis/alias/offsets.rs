//! The offset that `getelementptr` adds, as a constant plus multiples of unknown integers.

use super::types::{Layout, Parts, integer_bits, split_type};
use crate::parse::{IrBody, IrValue, comma_separated};
use smallvec::SmallVec;

/// How many instructions of an index are looked through.
const MAX_DEPTH: u32 = 6;

/// How a narrower integer was widened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Widening {
    None,
    Signed,
    Unsigned,
}

#[derive(Clone, Debug)]
struct Term {
    name: Box<str>,
    widening: Widening,
    scale: i64,
}

/// All arithmetic wraps.
#[derive(Clone, Debug, Default)]
pub struct Offset {
    constant: i64,
    terms: SmallVec<[Term; 1]>,
}

impl Offset {
    /// `indices` are typed operands, and `bits` is the width of the pointer's arithmetic.
    pub fn of_indices(element: &Layout, indices: &[&str], bits: u32, body: &IrBody) -> Option<Offset> {
        let mut offset = Offset::default();
        let (first, rest) = indices.split_first()?;
        offset.add_index(first, element.size, bits, body)?;
        let mut layout = element;
        for index in rest {
            layout = match &layout.parts {
                Parts::None => return None,
                Parts::Elements(element) => offset.add_index(index, element.size, bits, body).map(|()| element)?,
                Parts::Fields(fields) => {
                    let (start, field) = fields.get(split_type(index).1.parse::<usize>().ok()?)?;
                    offset.constant = offset.constant.wrapping_add(*start);
                    field
                }
            };
        }
        Some(offset)
    }

    fn add_index(&mut self, typed: &str, scale: i64, bits: u32, body: &IrBody) -> Option<()> {
        let (ty, value) = split_type(typed);
        let widening = if integer_bits(ty)? < bits { Widening::Signed } else { Widening::None };
        self.add_integer(value, widening, scale, body, MAX_DEPTH)
    }

    fn add_integer(&mut self, value: &str, widening: Widening, scale: i64, body: &IrBody, depth: u32) -> Option<()> {
        let Some(name) = value.strip_prefix('%') else {
            self.constant = self.constant.wrapping_add(value.parse::<i64>().ok()?.wrapping_mul(scale));
            return Some(());
        };
        let step = match body.value(name) {
            Some(IrValue::Instruction(definition)) if depth > 0 => linear_step(definition, widening),
            _ => None,
        };
        let Some(Step { input, widening, factor, addend }) = step else {
            self.add_term(&Term { name: name.into(), widening, scale }, 1);
            return Some(());
        };
        self.constant = self.constant.wrapping_add(addend.wrapping_mul(scale));
        self.add_integer(input, widening, scale.wrapping_mul(factor), body, depth - 1)
    }

    fn add_term(&mut self, term: &Term, sign: i64) {
        let scale = term.scale.wrapping_mul(sign);
        match self.terms.iter_mut().find(|known| known.name == term.name && known.widening == term.widening) {
            Some(known) => known.scale = known.scale.wrapping_add(scale),
            None => self.terms.push(Term { scale, ..term.clone() }),
        }
        self.terms.retain(|term| term.scale != 0);
    }

    /// `sign` is 1 or -1.
    pub fn add(&mut self, other: &Offset, sign: i64) {
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(sign));
        other.terms.iter().for_each(|term| self.add_term(term, sign));
    }

    pub fn is_zero(&self) -> bool {
        self.constant == 0 && self.terms.is_empty()
    }

    /// Whether `size` bytes at this offset never meet `other_size` bytes at offset 0.
    pub fn separates(&self, size: Option<u64>, other_size: Option<u64>, bits: u32) -> bool {
        let period_log2 = self.terms.iter().map(|term| term.scale.trailing_zeros()).fold(bits, u32::min);
        let period = 1i128 << period_log2;
        let gap = i128::from(self.constant).rem_euclid(period);
        size.zip(other_size).is_some_and(|(size, other)| gap >= other.into() && period - gap >= size.into())
    }
}

/// An integer as `input * factor + addend`.
struct Step<'a> {
    input: &'a str,
    widening: Widening,
    factor: i64,
    addend: i64,
}

/// Under a widening, only arithmetic that cannot wrap is linear.
fn linear_step(definition: &str, widening: Widening) -> Option<Step<'_>> {
    let mut operands = comma_separated(definition);
    let first = operands.next()?;
    let (operation, words) = first.split_once(' ')?;
    let has = |flag| words.split(' ').any(|word| word == flag);
    if let "sext" | "zext" = operation {
        let input = words.split_once(" to ")?.0.rsplit(' ').next()?;
        let is_signed = operation == "sext" || has("nneg") && widening != Widening::Unsigned;
        let inner = if is_signed { Widening::Signed } else { Widening::Unsigned };
        let keeps_value = !(is_signed && widening == Widening::Unsigned) && input.starts_with('%');
        return keeps_value.then_some(Step { input, widening: inner, factor: 1, addend: 0 });
    }
    let constant: i64 = operands.next()?.parse().ok()?;
    let is_exact = match widening {
        Widening::None => true,
        Widening::Signed => has("nsw") || has("disjoint"),
        Widening::Unsigned => (has("nuw") || has("disjoint")) && constant >= 0,
    };
    let (factor, addend) = match operation {
        "add" => (1, constant),
        "or" if has("disjoint") => (1, constant),
        "sub" => (1, constant.wrapping_neg()),
        "mul" => (constant, 0),
        "shl" => (1i64.checked_shl(constant.try_into().ok()?)?, 0),
        _ => return None,
    };
    let input = words.rsplit(' ').next().filter(|input| is_exact && input.starts_with('%'))?;
    Some(Step { input, widening, factor, addend })
}

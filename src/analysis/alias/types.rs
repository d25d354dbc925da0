//! The sizes of IR types, by AMDGPU's data layout.

use crate::mir::Module;
use crate::parse::comma_separated;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Types that are nested more deeply have no known layout.
const MAX_DEPTH: u32 = 12;

#[derive(Clone)]
pub struct Layout {
    /// The distance between two in an array.
    pub size: i64,
    align: i64,
    pub parts: Parts,
}

#[derive(Clone)]
pub enum Parts {
    None,
    Elements(Rc<Layout>),
    /// Each with its offset.
    Fields(Vec<(i64, Rc<Layout>)>),
}

/// Splits `ptr addrspace(1) %p` and the like after the type.
pub fn split_type(text: &str) -> (&str, &str) {
    let mut depth = 0i32;
    let is_end = |&(at, letter): &(usize, char)| {
        depth += i32::from("[{<(".contains(letter)) - i32::from("]}>)".contains(letter));
        let is_quoted = || text[..at].matches('"').count() % 2 == 1;
        depth == 0 && letter == ' ' && !text[at..].starts_with(" addrspace(") && !is_quoted()
    };
    let end = text.char_indices().find(is_end).map_or(text.len(), |(at, _)| at);
    (&text[..end], text[end..].trim_start())
}

/// Of a pointer type.
pub fn address_space(ty: &str) -> Option<u32> {
    match ty.rsplit_once("addrspace(") {
        Some((_, rest)) => rest.trim_end_matches('*').strip_suffix(')')?.parse().ok(),
        None => (ty == "ptr" || ty.ends_with('*')).then_some(0),
    }
}

/// The width of the arithmetic on a pointer.
pub fn index_bits(address_space: u32) -> u32 {
    match address_space {
        2 | 3 | 5 | 6 | 7 | 9 => 32,
        8 => 48,
        _ => 64,
    }
}

pub fn integer_bits(ty: &str) -> Option<u32> {
    ty.strip_prefix('i')?.parse().ok()
}

fn scalar_bits(ty: &str) -> Option<u32> {
    match ty {
        "half" | "bfloat" => Some(16),
        "float" => Some(32),
        "double" => Some(64),
        _ => integer_bits(ty).or_else(|| match address_space(ty)? {
            7..=9 => None,
            space => Some(index_bits(space)),
        }),
    }
}

fn round_up(size: i64, align: i64) -> Option<i64> {
    Some(size.checked_add(align - 1)? / align * align)
}

/// Each type is worked out once.
#[derive(Default)]
pub struct Layouts(FxHashMap<Box<str>, Option<Rc<Layout>>>);

impl Layouts {
    pub fn of(&mut self, ty: &str, module: &Module) -> Option<Rc<Layout>> {
        self.nested(ty, module, MAX_DEPTH)
    }

    fn nested(&mut self, ty: &str, module: &Module, depth: u32) -> Option<Rc<Layout>> {
        if !self.0.contains_key(ty) {
            let layout = Layout::read(ty, module, |part| self.nested(part.trim(), module, depth.checked_sub(1)?));
            self.0.insert(ty.into(), layout.map(Rc::new));
        }
        self.0[ty].clone()
    }
}

impl Layout {
    fn read(ty: &str, module: &Module, mut inner: impl FnMut(&str) -> Option<Rc<Layout>>) -> Option<Layout> {
        let between = |open: &str, close: &str| ty.strip_prefix(open)?.strip_suffix(close);
        if let Some(bits) = scalar_bits(ty) {
            let align = i64::from(bits.div_ceil(8).min(8).next_power_of_two());
            Some(Layout { size: round_up(bits.div_ceil(8).into(), align)?, align, parts: Parts::None })
        } else if let Some(fields) = between("<{", "}>") {
            Layout::of_fields(comma_separated(fields).map(inner), true)
        } else if let Some(fields) = between("{", "}") {
            Layout::of_fields(comma_separated(fields).map(inner), false)
        } else if let Some((count, element)) = between("[", "]").and_then(|array| array.split_once(" x ")) {
            let element = inner(element)?;
            let size = element.size.checked_mul(count.parse::<u32>().ok()?.into())?;
            Some(Layout { size, align: element.align, parts: Parts::Elements(element) })
        } else if let Some((count, element)) = between("<", ">").and_then(|vector| vector.split_once(" x ")) {
            let bits = scalar_bits(element)?.checked_mul(count.parse().ok()?)?;
            let size = bits.div_ceil(8).next_power_of_two().into();
            Some(Layout { size, align: size, parts: Parts::Elements(inner(element)?) })
        } else {
            let ir = &module.source()[module.ir.filter(|_| ty.starts_with('%'))?.range()];
            inner(ir.split_once(&format!("{ty} = type "))?.1.lines().next()?).map(Rc::unwrap_or_clone)
        }
    }

    fn of_fields(layouts: impl Iterator<Item = Option<Rc<Layout>>>, is_packed: bool) -> Option<Layout> {
        let (mut end, mut align, mut fields) = (0, 1, Vec::new());
        for field in layouts {
            let field = field?;
            let field_align = if is_packed { 1 } else { field.align };
            let offset = round_up(end, field_align)?;
            (end, align) = (offset.checked_add(field.size)?, field_align.max(align));
            fields.push((offset, field));
        }
        Some(Layout { size: round_up(end, align)?, align, parts: Parts::Fields(fields) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_follow_the_data_layout() {
        let size = |ty| Layouts::default().of(ty, &Module::default()).map(|layout| layout.size);
        assert_eq!(size("<3 x i32>"), Some(16));
        assert_eq!(size("[5 x { i8, i64 }]"), Some(80));
        assert_eq!(size("<{ i8, i64 }>"), Some(9));
        assert_eq!(size("[2 x ptr addrspace(3)]"), Some(8));
        assert_eq!(size("%unknown"), None);
    }

    #[test]
    fn a_type_ends_before_its_value() {
        assert_eq!(split_type("ptr addrspace(1) %p"), ("ptr addrspace(1)", "%p"));
        assert_eq!(split_type("[4 x i32] zeroinitializer"), ("[4 x i32]", "zeroinitializer"));
    }
}

//! Where the pointers of an IR function come from, and which of them cannot meet.

use super::offsets::Offset;
use super::types::{Layouts, address_space, index_bits, split_type};
use crate::mir::{IdVec, IrFunction, Module};
use crate::parse::{IrBody, IrValue, comma_separated};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::OnceCell;
use std::rc::Rc;

/// How many offsets and casts are looked through, as in llc.
const MAX_STEPS: usize = 10;
/// A pointer with more possible sources is taken to point anywhere.
const MAX_SOURCES: usize = 64;

crate::dense_id! {
    /// A value of the IR that has a pointer type.
    pub PointerId, "pointer"
}

#[derive(Clone, Debug)]
enum Source {
    Unknown,
    Undefined,
    Null,
    Argument,
    Global,
    /// Memory that no other argument or global reaches: an `alloca`, or what is marked `noalias` or `byval`.
    Exclusive,
    Cast(PointerId),
    /// `None` for an offset that cannot be read.
    Moved(PointerId, Option<Rc<Offset>>),
    /// A `phi` or a `select`.
    OneOf(Rc<[PointerId]>),
}

struct Pointer {
    /// As an operand spells it.
    text: Rc<str>,
    address_space: u32,
    source: Option<Source>,
    /// A pointer that it lies at a known offset from, once that was asked.
    placed: Option<(PointerId, Rc<Offset>)>,
}

pub struct Pointers<'m> {
    module: &'m Module,
    function: Option<&'m IrFunction>,
    body: OnceCell<IrBody<'m>>,
    all: IdVec<PointerId, Pointer>,
    /// Only constants need the address space to tell them apart.
    ids: FxHashMap<(Rc<str>, u32), PointerId>,
    layouts: Layouts,
}

impl<'m> Pointers<'m> {
    pub fn new(module: &'m Module, function: Option<&'m IrFunction>) -> Pointers<'m> {
        let (body, all, ids, layouts) = Default::default();
        Pointers { module, function, body, all, ids, layouts }
    }

    fn body(&self) -> &IrBody<'m> {
        self.body.get_or_init(|| self.function.map(|function| IrBody::of(self.module, function)).unwrap_or_default())
    }

    pub fn named(&mut self, sigil: char, name: &str, address_space: u32) -> PointerId {
        self.spelled(&format!("{sigil}{name}"), address_space)
    }

    /// From a type and a value, such as `ptr addrspace(1) %p`.
    pub fn typed(&mut self, text: &str) -> Option<PointerId> {
        let (ty, value) = split_type(text);
        let is_name = |word: &&str| word.starts_with(['%', '@']) && !value.ends_with([')', '"']);
        Some(self.spelled(value.rsplit(' ').next().filter(is_name).unwrap_or(value), address_space(ty)?))
    }

    fn spelled(&mut self, text: &str, address_space: u32) -> PointerId {
        let text = Rc::<str>::from(text);
        let key = (text.clone(), if text.starts_with(['%', '@']) { 0 } else { address_space });
        let new = || self.all.push(Pointer { text, address_space, source: None, placed: None });
        *self.ids.entry(key).or_insert_with(new)
    }

    fn source(&mut self, pointer: PointerId) -> Source {
        if let Some(source) = &self.all[pointer].source {
            return source.clone();
        }
        let text = self.all[pointer].text.clone();
        let source = self.read_source(&text, self.all[pointer].address_space).unwrap_or(Source::Unknown);
        self.all[pointer].source.insert(source).clone()
    }

    fn read_source(&mut self, text: &str, address_space: u32) -> Option<Source> {
        if let Some(name) = text.strip_prefix('@') {
            let definition = &self.module.source()[self.module.globals.get(name.trim_matches('"'))?.span.range()];
            return (!definition.split(' ').any(|word| word == "alias")).then_some(Source::Global);
        }
        match text.strip_prefix('%').map(|name| self.body().value(name.trim_matches('"'))) {
            Some(Some(IrValue::Argument(ty))) => {
                let is_exclusive = ty.split(' ').any(|word| word == "noalias" || word.starts_with("byval"));
                Some(if is_exclusive { Source::Exclusive } else { Source::Argument })
            }
            Some(Some(IrValue::Instruction(definition))) => self.read_definition(definition, address_space),
            Some(_) => None,
            None if matches!(text, "undef" | "poison") => Some(Source::Undefined),
            None if text == "null" => (address_space == 0).then_some(Source::Null),
            None => {
                let (operation, operands) = text.strip_suffix(')')?.split_once(" (")?;
                self.read_definition(&format!("{operation} {operands}"), address_space)
            }
        }
    }

    fn read_definition(&mut self, definition: &str, address_space: u32) -> Option<Source> {
        let (operation, rest) = definition.trim_start_matches("tail ").split_once(' ')?;
        let operands = || comma_separated(rest).filter(|operand| !operand.starts_with('!'));
        match operation {
            "alloca" => Some(Source::Exclusive),
            "bitcast" | "addrspacecast" => self.typed(rest.rsplit_once(" to ")?.0).map(Source::Cast),
            "getelementptr" => self.read_offset(&operands().collect::<SmallVec<[_; 4]>>(), address_space),
            "select" => operands().skip(1).map(|choice| self.typed(choice)).collect::<Option<_>>().map(Source::OneOf),
            "phi" => {
                let incoming = operands().map(|pair| comma_separated(pair.split_once('[')?.1).next());
                let mut choices: Vec<_> =
                    incoming.map(|value| Some(self.spelled(value?, address_space))).collect::<Option<_>>()?;
                Some(if choices.len() == 1 { Source::Cast(choices.pop()?) } else { Source::OneOf(choices.into()) })
            }
            "call" => {
                let (result, call) = rest.split_once('@')?;
                if ["llvm.ptrmask", "llvm.amdgcn.make.buffer.rsrc"].iter().any(|name| call.starts_with(name)) {
                    let argument = comma_separated(call.split_once('(')?.1).next()?;
                    return Some(Source::Moved(self.typed(argument)?, None));
                }
                result.split(' ').any(|word| word == "noalias").then_some(Source::Exclusive)
            }
            _ => None,
        }
    }

    fn read_offset(&mut self, operands: &[&str], address_space: u32) -> Option<Source> {
        let [element, base, indices @ ..] = operands else { return None };
        let ty = ["inbounds ", "nusw ", "nuw "].iter().fold(*element, |ty, flag| ty.trim_start_matches(flag));
        let layout = self.layouts.of(ty, self.module);
        let offset =
            layout.and_then(|layout| Offset::of_indices(&layout, indices, index_bits(address_space), self.body()));
        Some(Source::Moved(self.typed(base)?, offset.map(Rc::new)))
    }

    /// What is left without offsets and casts.
    fn base(&mut self, mut pointer: PointerId) -> PointerId {
        for _ in 0..MAX_STEPS {
            match self.source(pointer) {
                Source::Cast(inner) | Source::Moved(inner, _) => pointer = inner,
                _ => break,
            }
        }
        pointer
    }

    pub fn share_base(&mut self, first: PointerId, second: PointerId) -> bool {
        let base = self.base(first);
        self.all[first].address_space == self.all[second].address_space
            && base == self.base(second)
            && !matches!(self.source(base), Source::Undefined)
    }

    /// Every base that it may have, through choices.
    fn bases(&mut self, pointer: PointerId) -> Option<SmallVec<[PointerId; 4]>> {
        let (mut seen, mut bases) = (SmallVec::<[PointerId; 4]>::new(), SmallVec::new());
        let mut pending: SmallVec<[PointerId; 4]> = smallvec::smallvec![pointer];
        while let Some(next) = pending.pop() {
            let base = self.base(next);
            if seen.contains(&base) {
                continue;
            }
            seen.push(base);
            match self.source(base) {
                _ if seen.len() > MAX_SOURCES => return None,
                Source::OneOf(choices) => pending.extend(choices.iter().copied()),
                _ => bases.push(base),
            }
        }
        Some(bases)
    }

    /// Its possible bases, if each is an object of its own.
    pub fn distinct_objects(&mut self, pointer: PointerId) -> Option<impl Iterator<Item = PointerId> + use<>> {
        let bases = self.bases(pointer)?;
        let are_distinct = bases.iter().all(|&base| matches!(self.source(base), Source::Global | Source::Exclusive));
        are_distinct.then(|| bases.into_iter())
    }

    fn placed(&mut self, pointer: PointerId) -> (PointerId, Rc<Offset>) {
        if let Some(placed) = &self.all[pointer].placed {
            return placed.clone();
        }
        let (mut base, mut total) = (pointer, Offset::default());
        let bits = index_bits(self.all[pointer].address_space);
        for _ in 0..MAX_STEPS {
            base = match self.source(base) {
                Source::Cast(inner) if index_bits(self.all[inner].address_space) == bits => inner,
                Source::Moved(inner, Some(offset)) => {
                    total.add(&offset, 1);
                    inner
                }
                _ => break,
            };
        }
        self.all[pointer].placed.insert((base, total.into())).clone()
    }

    /// Whether two accesses, each a pointer and a size, cannot overlap.
    pub fn are_disjoint(&mut self, first: (PointerId, Option<u64>), second: (PointerId, Option<u64>)) -> bool {
        let ((base, offset), (other_base, other_offset)) = (self.placed(first.0), self.placed(second.0));
        if base == other_base && !matches!(self.source(base), Source::Undefined) {
            let mut distance = Offset::clone(&offset);
            distance.add(&other_offset, -1);
            return !distance.is_zero()
                && distance.separates(first.1, second.1, index_bits(self.all[base].address_space));
        }
        let Some((ours, theirs)) = self.bases(base).zip(self.bases(other_base)) else { return false };
        ours.iter().all(|&ours| theirs.iter().all(|&theirs| self.are_other_objects(ours, theirs)))
    }

    fn are_other_objects(&mut self, first: PointerId, second: PointerId) -> bool {
        use Source::*;
        match (self.source(first), self.source(second)) {
            (Undefined | Null, _) | (_, Undefined | Null) => true,
            (Global | Exclusive, Global | Exclusive) | (Argument, Exclusive) | (Exclusive, Argument) => first != second,
            _ => false,
        }
    }
}

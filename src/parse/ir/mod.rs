//! Reads what machine functions depend on from the embedded LLVM IR. The rest is passed through unchecked.

mod body;
mod metadata;
mod pointers;
mod scan;

use std::borrow::Cow;

use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::{self as character, char, space0};
use nom::combinator::opt;
use nom::sequence::preceded;
use rustc_hash::FxHashMap;

pub use body::{IrBody, IrValue};
pub(super) use pointers::{address_space_of, address_space_of_type};
pub use scan::comma_separated;

use super::cursor::{Cursor, Parsed, defined_twice, fail};
use super::token::{self, mark};
use crate::diagnostic::Span;
use crate::mir::{Attributes, CallingConvention, Global, IrFunction, Module};

type AttributeList = Vec<(Box<str>, Box<str>)>;

/// Where the IR names its target, so that the flags can be written into it as llc does.
#[derive(Default)]
pub(super) struct TargetSites {
    /// The text between the quotes of `target triple`.
    pub triple: Option<Span>,
    /// The text between the quotes of each `"target-features"`.
    pub features: Vec<Span>,
    /// For each function, a place where an attribute can be inserted.
    pub attributes: Vec<usize>,
}

struct IrReader<'a> {
    cursor: Cursor<'a>,
    sites: TargetSites,
    functions: Vec<IrFunction>,
    /// For each function, the attributes that are written in place and the groups that it names.
    function_attributes: Vec<(AttributeList, Vec<u32>)>,
    groups: FxHashMap<u32, AttributeList>,
    globals: FxHashMap<Box<str>, Global>,
    metadata: metadata::Graph,
}

/// Fills in the module's functions, globals and metadata.
pub(super) fn read(module: &mut Module, span: Span) -> Parsed<TargetSites> {
    scan::blank_yaml_comments(&mut module.source, span);
    let mut reader = IrReader {
        cursor: Cursor::new(&module.source, span),
        sites: TargetSites::default(),
        functions: Vec::new(),
        function_attributes: Vec::new(),
        groups: FxHashMap::default(),
        globals: FxHashMap::default(),
        metadata: metadata::Graph::default(),
    };
    while scan::skip_trivia(&mut reader.cursor) {
        reader.statement()?;
    }
    reader.resolve_attributes();
    let IrReader { sites, functions, globals, metadata, .. } = reader;
    (module.functions, module.globals) = (functions, globals);
    metadata.number(module)?;
    Ok(sites)
}

impl<'a> IrReader<'a> {
    fn statement(&mut self) -> Parsed<()> {
        let start = self.cursor.at;
        if self.cursor.eat_keyword("define") {
            self.function(start, true)
        } else if self.cursor.eat_keyword("declare") {
            self.function(start, false)
        } else if self.cursor.eat_keyword("attributes") {
            self.attribute_group()
        } else if self.cursor.eat(b'@') {
            self.global_variable(start)
        } else if self.cursor.eat(b'!') {
            self.metadata_definition()
        } else if self.cursor.try_parse((tag("target"), space0, tag("triple"), mark('='))).is_some() {
            let triple = self.cursor.parse("a quoted triple", token::quoted)?;
            self.sites.triple = Some(Span::new(self.cursor.at - 1 - triple.len(), triple.len()));
            Ok(())
        } else if self.cursor.sees("name:") {
            fail(Span::new(start, 5), "a `---` line must come between the LLVM IR and a machine function")
        } else {
            scan::statement(&mut self.cursor).map(drop)
        }
    }

    fn define(&mut self, name: Cow<str>, global: Global) -> Parsed<()> {
        match self.globals.insert(name.as_ref().into(), global) {
            None => Ok(()),
            Some(first) => defined_twice(&format!("`@{name}`"), global.span, first.span),
        }
    }

    fn global_variable(&mut self, start: usize) -> Parsed<()> {
        let name = self.cursor.parse("a name", token::symbol_name)?;
        let definition = scan::statement(&mut self.cursor)?;
        let linkage = ["global ", "constant ", " alias "].iter().filter_map(|kind| definition.text.find(kind)).min();
        let (mut head, rest) = definition.text.split_at(linkage.unwrap_or(definition.text.len()));
        if rest.starts_with(" alias ") {
            let aliasee = comma_separated(rest).nth(1).unwrap_or_default();
            head = aliasee.rsplit_once(" to ").filter(|_| !aliasee.starts_with("ptr")).map_or(aliasee, |cast| cast.1);
        }
        let head = head.split('@').next().unwrap_or(head);
        let address_space = head.find("addrspace").and_then(|at| token::address_space(&head[at..]).ok());
        self.metadata.global_roots.push(definition.span());
        let span = self.cursor.span_since(start);
        self.define(name, Global { address_space: address_space.map_or(0, |found| found.1), function: None, span })
    }

    fn metadata_definition(&mut self) -> Parsed<()> {
        let start = self.cursor.at - 1;
        let number = self.cursor.try_parse(character::u32);
        let label = self.cursor.span_since(start);
        self.cursor.name();
        self.cursor.expect_mark(b'=')?;
        let text = scan::statement(&mut self.cursor)?.span();
        match number {
            Some(number) => self.metadata.define(number, label, text),
            None => {
                self.metadata.named_roots.push(text);
                Ok(())
            }
        }
    }

    fn function(&mut self, start: usize, has_body: bool) -> Parsed<()> {
        let mut function = IrFunction { calling_convention: self.prefix()?, ..IrFunction::default() };
        let name = self.cursor.parse("a name", token::symbol_name)?;
        function.name = name.as_ref().into();
        self.cursor.skip_blanks();
        if self.cursor.peek() != b'(' {
            return self.cursor.expected("`(`");
        }
        function.parameters = scan::bracketed(&mut self.cursor, b'(', b')')?;
        self.cursor.skip_blanks();
        let _ = self.cursor.eat_keyword("unnamed_addr") || self.cursor.eat_keyword("local_unnamed_addr");
        let address_space = self.cursor.try_parse(token::address_space).unwrap_or(0);
        self.sites.attributes.push(self.cursor.span_since(start).range().end);
        let suffix = self.cursor.at;
        let attributes = self.attributes(has_body)?;
        self.function_attributes.push(attributes);
        function.has_debug_info = self.cursor.since(suffix).text.contains("!dbg");
        let span = self.cursor.span_since(start);
        if has_body {
            if self.cursor.peek() != b'{' {
                return self.cursor.expected("`{`");
            }
            function.body = Some(scan::bracketed(&mut self.cursor, b'{', b'}')?);
        }
        self.metadata.function_roots.push(self.cursor.span_since(start));
        self.functions.push(function);
        self.define(name, Global { address_space, function: Some(self.functions.len() - 1), span })
    }

    /// Reads from the linkage to the `@` of the name.
    fn prefix(&mut self) -> Parsed<CallingConvention> {
        let mut convention = CallingConvention::C;
        while scan::skip_trivia(&mut self.cursor) {
            if self.cursor.eat(b'@') {
                return Ok(convention);
            }
            if let Some(number) = self.cursor.try_parse(preceded((tag("cc"), space0), character::u32)) {
                convention = find_convention(|entry| entry.1 == number).unwrap_or(CallingConvention::Other);
            }
            // The name of a type or of an attachment is no keyword.
            let is_name = self.cursor.eat(b'%') || self.cursor.eat(b'!');
            let word = scan::token(&mut self.cursor)?.text;
            let other = word.ends_with("cc").then_some(CallingConvention::Other);
            convention = find_convention(|entry| entry.0 == word).or(other).filter(|_| !is_name).unwrap_or(convention);
        }
        self.cursor.expected("the function's name")
    }

    /// Reads up to a brace or, unless `spans_lines`, to the end of the line.
    fn attributes(&mut self, spans_lines: bool) -> Parsed<(AttributeList, Vec<u32>)> {
        let (mut list, mut groups) = (AttributeList::new(), Vec::new());
        loop {
            self.cursor.skip_blanks();
            if spans_lines && !self.cursor.sees("#") {
                scan::skip_trivia(&mut self.cursor);
            }
            if matches!(self.cursor.peek(), b'{' | b'}' | b'\n' | b';') {
                return Ok((list, groups));
            } else if let Some(group) = self.cursor.try_parse(preceded(char('#'), character::u32)) {
                groups.push(group);
            } else if let Some((key, value)) =
                self.cursor.try_parse((token::quoted, opt(preceded(mark('='), token::quoted))))
            {
                if let ("target-features", Some(value)) = (key, value) {
                    self.sites.features.push(Span::new(self.cursor.at - 1 - value.len(), value.len()));
                }
                list.push((key.into(), value.unwrap_or("").into()));
            } else if self.cursor.eat_text("!{") {
                self.cursor.at -= 1;
                scan::bracketed(&mut self.cursor, b'{', b'}')?;
            } else {
                let keyword = scan::token(&mut self.cursor)?.text;
                let argument = token::parenthesized(token::bare_name).or(preceded(char('='), token::bare_name));
                list.push((keyword.into(), self.cursor.try_parse(argument).unwrap_or("").into()));
            }
        }
    }

    fn attribute_group(&mut self) -> Parsed<()> {
        let (_, number, ..) = self.cursor.parse("`#N = {`", (char('#'), character::u32, mark('='), char('{')))?;
        let (list, _) = self.attributes(true)?;
        self.groups.entry(number).or_default().extend(list);
        self.cursor.expect_mark(b'}')
    }

    fn resolve_attributes(&mut self) {
        let mut shared: FxHashMap<&(AttributeList, Vec<u32>), Attributes> = FxHashMap::default();
        for (function, written) in self.functions.iter_mut().zip(&self.function_attributes) {
            let of_groups = written.1.iter().filter_map(|group| self.groups.get(group)).flatten();
            let merged = || Attributes(written.0.iter().chain(of_groups).cloned().collect());
            function.attributes = shared.entry(written).or_insert_with(merged).clone();
        }
    }
}

/// Each convention's keyword and its number in `cc N`.
const CONVENTIONS: [(&str, u32, CallingConvention); 16] = [
    ("ccc", 0, CallingConvention::C),
    ("fastcc", 8, CallingConvention::Fast),
    ("coldcc", 9, CallingConvention::Cold),
    ("spir_kernel", 76, CallingConvention::Kernel),
    ("amdgpu_vs", 87, CallingConvention::Vertex),
    ("amdgpu_gs", 88, CallingConvention::Geometry),
    ("amdgpu_ps", 89, CallingConvention::Pixel),
    ("amdgpu_cs", 90, CallingConvention::Compute),
    ("amdgpu_kernel", 91, CallingConvention::Kernel),
    ("amdgpu_hs", 93, CallingConvention::Hull),
    ("amdgpu_ls", 95, CallingConvention::Local),
    ("amdgpu_es", 96, CallingConvention::Export),
    ("amdgpu_gfx", 100, CallingConvention::Gfx),
    ("amdgpu_cs_chain", 104, CallingConvention::Chain),
    ("amdgpu_cs_chain_preserve", 105, CallingConvention::ChainPreserve),
    ("amdgpu_gfx_whole_wave", 124, CallingConvention::GfxWholeWave),
];

fn find_convention(matches: impl Fn(&(&str, u32, CallingConvention)) -> bool) -> Option<CallingConvention> {
    CONVENTIONS.iter().find(|entry| matches(entry)).map(|entry| entry.2)
}

//! The first document: the input's LLVM IR, or stubs for a file that has none.

use std::borrow::Cow;

use super::output::Output;
use crate::diagnostic::Span;
use crate::mir::{Module, push_symbol_name};

const DATA_LAYOUT: &str = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-\
    p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-\
    v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9";

/// The pieces of the document that comes before the functions. `name` is the input's path, which stubs quote.
pub fn module_prelude<'a>(module: &'a Module, name: &str) -> [Cow<'a, [u8]>; 3] {
    let mut head = b"--- |\n".to_vec();
    if !module.ir_names_triple && module.ir.is_some() {
        triple(module, &mut head);
    }
    let lines = module.ir.map_or_else(|| stubs(module, name).into(), |span| passed_through(module, span));
    [head.into(), lines, b"...\n".into()]
}

fn quoted(text: &str) -> String {
    let mut quoted = String::new();
    push_symbol_name(&mut quoted, text.as_bytes());
    if quoted.starts_with('"') { quoted } else { format!("\"{quoted}\"") }
}

fn triple(module: &Module, out: &mut Vec<u8>) {
    out.text("  target triple = ").text(&quoted(&module.target.triple)).text("\n");
}

fn edited(module: &Module, span: Span) -> Cow<'_, str> {
    if module.ir_edits.is_empty() {
        return module.source()[span.range()].into();
    }
    let (mut text, mut copied) = (String::with_capacity(span.len as usize), span.start as usize);
    for (replaced, replacement) in &module.ir_edits {
        text.extend([&module.source()[copied..replaced.start as usize], replacement]);
        copied = replaced.range().end;
    }
    text.push_str(&module.source()[copied..span.range().end]);
    text.into()
}

/// Reading has left only the mark of each.
fn is_comment(line: &str) -> bool {
    line.trim_ascii() == "#"
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_ascii_start().len()
}

/// `str::lines` is several times slower, and the IR can be half of a file.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain((!text.is_empty()).then_some(text.len()));
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// Indents each line by two spaces in place of the first line's indentation, and drops YAML's comments.
fn passed_through(module: &Module, span: Span) -> Cow<'_, [u8]> {
    let edited = edited(module, span);
    let text = edited.trim_ascii_end();
    let stays = |line: &str| line.starts_with("  ") && !line.ends_with('\r') && !is_comment(line);
    if let Cow::Borrowed(whole) = edited
        && indentation(text) == 2
        && whole[text.len()..].starts_with('\n')
        && lines(text).all(stays)
    {
        return whole.as_bytes()[..=text.len()].into();
    }
    let mut lines = lines(text).filter(|line| !is_comment(line)).skip_while(|line| line.trim().is_empty()).peekable();
    let common = lines.peek().map_or(0, |line| indentation(line));
    // Empty lines gain their indentation.
    let mut out = Vec::with_capacity(text.len() + text.len() / 64);
    for line in lines.map(|line| line.strip_suffix('\r').unwrap_or(line)) {
        out.text("  ").text(&line[common.min(indentation(line))..]).push(b'\n');
    }
    out.into()
}

fn stubs(module: &Module, name: &str) -> Vec<u8> {
    let mut out = Vec::new();
    out.text("  ; ModuleID = '").text(&name.replace(char::is_control, "?")).text("'\n");
    out.text("  source_filename = ").text(&quoted(name)).text("\n");
    out.text("  target datalayout = \"").text(DATA_LAYOUT).text("\"\n");
    triple(module, &mut out);
    let attributes: String = module.target.attributes().map(|(key, value)| format!("\"{key}\"=\"{value}\" ")).collect();
    let mut symbol = String::new();
    for function in &module.functions {
        symbol.clear();
        push_symbol_name(&mut symbol, function.name.as_bytes());
        out.text("  \n  define void @").text(&symbol).text(if attributes.is_empty() { "()" } else { "() #0" });
        out.text(" {\n  entry:\n    unreachable\n  }\n");
    }
    if !attributes.is_empty() {
        out.text("  \n  attributes #0 = { ").text(&attributes).text("}\n");
    }
    out
}

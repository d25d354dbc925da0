//! The first document: the input's LLVM IR, or stubs for a file that has none.

use std::borrow::Cow;

use super::output::Output;
use crate::diagnostic::Span;
use crate::mir::{Module, push_symbol_name};

const DATA_LAYOUT: &str = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-\
    p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-\
    v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9";

/// Appends the document that comes before the functions. `name` is the input's path, which stubs quote.
pub fn module_prelude(module: &Module, name: &str, out: &mut Vec<u8>) {
    out.text("--- |\n");
    match module.ir {
        Some(span) => passed_through(module, span, out),
        None => stubs(module, name, out),
    }
    out.text("...\n");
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

/// Indents each line by two spaces in place of the first line's indentation, and drops YAML's comments.
fn passed_through(module: &Module, span: Span, out: &mut Vec<u8>) {
    let text = edited(module, span);
    let indentation = |line: &str| line.len() - line.trim_ascii_start().len();
    // Reading has left only the mark of each.
    let is_comment = |line: &str| line.trim_ascii() == "#";
    let mut lines =
        text.trim_ascii_end().lines().filter(|line| !is_comment(line)).skip_while(|l| l.trim().is_empty()).peekable();
    let common = lines.peek().map_or(0, |line| indentation(line));
    // Empty lines gain their indentation.
    out.reserve(text.len() + text.len() / 64);
    if !module.ir_names_triple {
        triple(module, out);
    }
    for line in lines {
        out.text("  ").text(&line[common.min(indentation(line))..]).push(b'\n');
    }
}

fn stubs(module: &Module, name: &str, out: &mut Vec<u8>) {
    out.text("  ; ModuleID = '").text(&name.replace(char::is_control, "?")).text("'\n");
    out.text("  source_filename = ").text(&quoted(name)).text("\n");
    out.text("  target datalayout = \"").text(DATA_LAYOUT).text("\"\n");
    triple(module, out);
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
}

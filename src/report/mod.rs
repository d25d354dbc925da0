//! The HTML view of a run: a column for each pass, with liveness, pressure, control flow and the passes' decisions.
//!
//! This module gathers the facts as JSON. The scripts in `page/` draw them.

mod lifetimes;
mod listing;
mod pressure;

use std::time::Duration;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::diagnostic::Span;
use crate::mir::Function;
use crate::passes::driver::Watcher;
use crate::passes::pipeline::Step;
use crate::passes::{Context, Explanation};
use listing::Listing;

const PAGE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/style.css");
const SCRIPT: &str = concat!(
    include_str!("page/common.js"),
    include_str!("page/column.js"),
    include_str!("page/panels.js"),
    include_str!("page/page.js"),
);

/// Watches one function go through its passes.
pub struct Recorder<'a> {
    line_of: &'a dyn Fn(Span) -> usize,
    /// The number of each distinct line. Most lines are the same in every stage.
    texts: FxHashMap<String, usize>,
    /// As JSON text, which is far smaller than its tree.
    stages: Vec<String>,
}

impl<'a> Recorder<'a> {
    /// `line_of` gives a span's line in the input, or 0 for none.
    pub fn new(input: &Function, line_of: &'a dyn Fn(Span) -> usize) -> Recorder<'a> {
        let mut recorder = Recorder { line_of, texts: FxHashMap::default(), stages: Vec::new() };
        recorder.record("input", input, &[]);
        recorder
    }

    /// The function's part of the page.
    pub fn finish(self) -> String {
        let mut texts = vec![""; self.texts.len()];
        self.texts.iter().for_each(|(text, &number)| texts[number] = text);
        data_element(
            "class=\"function\"",
            &format!("{{\"texts\":{},\"stages\":[{}]}}", json!(texts), self.stages.join(",")),
        )
    }

    fn record(&mut self, name: &str, function: &Function, explanations: &[Explanation]) {
        let listing = Listing::of(function);
        let registers = lifetimes::of(function, &listing);
        let mut stage = pressure::describe(function, &registers, listing.lines.len());
        let mut number = |text: &String| {
            let next = self.texts.len();
            *self.texts.entry(text.clone()).or_insert(next)
        };
        stage["lines"] = listing.lines.iter().map(|line| number(&line.text)).collect();
        stage["name"] = name.into();
        stage["keys"] = listing.lines.iter().map(|line| line.key).collect();
        stage["sourceLines"] = listing.lines.iter().map(|line| (self.line_of)(line.span)).collect();
        stage["blocks"] = listing.graph(function);
        stage["registers"] = registers.iter().map(lifetimes::Register::to_json).collect();
        stage["notes"] =
            explanations.iter().map(|note| json!({ "line": (self.line_of)(note.span), "text": note.text })).collect();
        self.stages.push(stage.to_string());
    }
}

impl Watcher for Recorder<'_> {
    fn after(&mut self, step: &Step, function: &Function, context: &mut Context, _: Duration) {
        self.record(&step.label, function, context.journal.explanations.as_deref().unwrap_or_default());
    }
}

/// The whole page. Each function is its name and what [`Recorder::finish`] gave.
pub fn page(file: &str, functions: &[(&str, String)]) -> String {
    let contents = json!({ "file": file, "functions": functions.iter().map(|(name, _)| *name).collect::<Value>() });
    let mut data = data_element("id=\"contents\"", &contents.to_string());
    data.extend(functions.iter().map(|(_, element)| element.as_str()));
    // The data goes in last, so that nothing in it is taken for a placeholder.
    PAGE.replacen("/*STYLE*/", STYLE, 1).replacen("/*SCRIPT*/", SCRIPT, 1).replacen("<!--DATA-->", &data, 1)
}

/// Without a `<`, no text from the input can end the element.
fn data_element(attributes: &str, json: &str) -> String {
    format!("<script type=\"application/json\" {attributes}>{}</script>\n", json.replace('<', "\\u003c"))
}

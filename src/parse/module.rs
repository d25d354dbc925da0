//! Reads what the functions of a file share: its IR and its target.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::cursor::{Parsed, defined_twice, excerpt, fail};
use super::documents::{self, Document};
use super::ir::{self, TargetSites};
use super::limits::{MAX_ERRORS_PER_FUNCTION, MAX_FILE_BYTES};
use crate::diagnostic::{Diagnostic, Span};
use crate::mir::{Global, IrFunction, Module, Source, TargetName};

/// The target flags of the command line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TargetOptions {
    pub triple: Option<String>,
    pub cpu: Option<String>,
    pub features: Option<String>,
}

/// A file that cannot be read, handed back so that its errors can be shown.
#[derive(Debug)]
pub struct Rejected {
    pub source: Source,
    pub diagnostics: Vec<Diagnostic>,
}

/// Finds a file's machine functions and reads its IR. `fallback` is the target if neither `options` nor the IR name one.
pub fn split(
    source: Source,
    options: &TargetOptions,
    fallback: &TargetName,
) -> Result<(Arc<Module>, Vec<Document>), Rejected> {
    let mut module = Module::default();
    module.source = source;
    match read(&mut module, options, fallback) {
        Ok(documents) => Ok((Arc::new(module), documents)),
        Err(diagnostics) => Err(Rejected { source: module.source, diagnostics }),
    }
}

fn read(module: &mut Module, options: &TargetOptions, fallback: &TargetName) -> Result<Vec<Document>, Vec<Diagnostic>> {
    let single = |error: Box<Diagnostic>| vec![*error];
    check_text(&module.source).map_err(single)?;
    let found = documents::split(&module.source);
    module.ir = found.ir;
    let sites = found.ir.map(|span| ir::read(module, span)).transpose().map_err(single)?.unwrap_or_default();
    module.target = choose_target(module, &sites, options, fallback).map_err(single)?;
    write_target(module, &sites);
    if found.functions.is_empty() {
        let error = Diagnostic::at(Span::new(0, 0), "this file has no machine function");
        return Err(vec![error.with_help("a function starts with the lines `---` and `name: NAME`")]);
    }
    let (mut documents, mut errors, mut seen) = (Vec::new(), Vec::new(), FxHashMap::default());
    for document in found.functions {
        match document.and_then(|document| declare(module, &mut seen, document)) {
            Ok(document) => documents.push(document),
            Err(error) => errors.push(*error),
        }
        if errors.len() == MAX_ERRORS_PER_FUNCTION {
            break;
        }
    }
    if errors.is_empty() { Ok(documents) } else { Err(errors) }
}

fn check_text(source: &str) -> Parsed<()> {
    if source.len() > MAX_FILE_BYTES {
        return Err(Diagnostic::unlocated(format!("the file is larger than {MAX_FILE_BYTES} bytes")).into());
    }
    if !source.contains('\n') && source.contains('\r') {
        return fail(Span::new(0, 0), "the lines of this file end in CR alone; save it with LF or CRLF line ends");
    }
    Ok(())
}

/// Ties a machine function to its IR function, which is made up if the file has no IR.
fn declare(module: &mut Module, seen: &mut FxHashMap<usize, Span>, mut document: Document) -> Parsed<Document> {
    let (name, span) = (document.name.as_str(), document.name_span);
    if module.ir.is_none() && !module.globals.contains_key(name) {
        module.globals.insert(name.into(), Global { address_space: 0, function: Some(module.functions.len()), span });
        module.functions.push(IrFunction { name: name.into(), body: Some(Span::default()), ..IrFunction::default() });
    }
    let Some(function) = module.globals.get(name).and_then(|global| global.function) else {
        let error = Diagnostic::at(span, format!("the file's LLVM IR has no function `{}`", excerpt(name)));
        return Err(error.suggesting(name, module.functions.iter().map(|function| &*function.name)).into());
    };
    if let Some(first) = seen.insert(function, span) {
        return defined_twice(&format!("the machine function `{}`", excerpt(name)), span, first);
    }
    document.ir_function = function;
    Ok(document)
}

fn choose_target(
    module: &Module,
    sites: &TargetSites,
    options: &TargetOptions,
    fallback: &TargetName,
) -> Parsed<TargetName> {
    let site = sites.triple.filter(|span| span.len > 0 && options.triple.is_none());
    let named = options.triple.as_deref().or(site.map(|span| &module.source[span.range()]));
    let triple = named.unwrap_or(&fallback.triple);
    if !matches!(triple.split('-').next(), Some("amdgcn" | "")) {
        let error = Diagnostic::unlocated(format!("the target is `{}`, but mirc only knows amdgcn", excerpt(triple)));
        return Err(Diagnostic { span: site, ..error }.into());
    }
    let falls_back = named.is_none() && options.cpu.is_none();
    let or_fallback = |flag: &Option<String>, fallback: &String| {
        flag.as_ref().or(falls_back.then_some(fallback)).cloned().unwrap_or_default()
    };
    Ok(TargetName {
        triple: if triple.is_empty() { "amdgcn" } else { triple }.to_owned(),
        cpu: or_fallback(&options.cpu, &fallback.cpu),
        features: or_fallback(&options.features, &fallback.features),
    })
}

/// Writes the target into the IR, so that the output can be read again without flags.
fn write_target(module: &mut Module, sites: &TargetSites) {
    let Module { source, target, ir_edits: edits, functions, .. } = module;
    let other_triple = sites.triple.filter(|span| source[span.range()] != target.triple);
    edits.extend(other_triple.map(|span| (span, target.triple.clone())));
    module.ir_names_triple = sites.triple.is_some();
    if !target.features.is_empty() {
        for span in &sites.features {
            let comma = if span.len == 0 { "" } else { "," };
            edits.push((Span::new(span.range().end, 0), format!("{comma}{}", target.features)));
        }
    }
    for (function, &site) in functions.iter().zip(&sites.attributes).filter(|pair| pair.0.body.is_some()) {
        let missing = target.attributes().filter(|attribute| !function.attributes.has(attribute.0));
        edits.extend(missing.map(|(key, value)| (Span::new(site, 0), format!(" \"{key}\"=\"{value}\""))));
    }
    edits.sort_by_key(|edit| edit.0.start);
}

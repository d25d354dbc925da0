//! What must hold for any text. The fuzzer in `tools/fuzz` checks it too.

use mirc::diagnostic::Diagnostic;
use mirc::parse::{self, TargetOptions};
use mirc::print::{self, Options};

pub fn reprint(text: &str, simplify: bool) -> Result<String, Vec<Diagnostic>> {
    let target = TargetOptions { cpu: Some("gfx1100".into()), ..TargetOptions::default() };
    let functions = parse::functions(text, &target)?;
    let mut out = print::module_prelude(&functions[0].module, "input.mir").concat();
    for function in &functions {
        print::function(function, &Options { simplify, lr_split: false }, &mut out);
    }
    Ok(String::from_utf8(out).expect("the output is UTF-8"))
}

/// Text is either refused, with errors that lie within it, or printed in a form that reads back and stays the same.
/// Returns whether it was read.
pub fn check(text: &str, simplify: bool) -> bool {
    let first = match reprint(text, simplify) {
        Ok(first) => first,
        Err(errors) => {
            assert!(!errors.is_empty());
            let labels = errors.iter().flat_map(|error| &error.labels).map(|label| label.0);
            for span in errors.iter().filter_map(|error| error.span).chain(labels) {
                assert!(text.get(span.range()).is_some(), "{span:?} is not a piece of:\n{text}");
            }
            return false;
        }
    };
    let again = |printed: &str| reprint(printed, simplify).unwrap_or_else(|errors| panic!("{errors:?} in:\n{printed}"));
    // As in llc, the first reading of the output closes the gaps that named registers leave among the numbers, and
    // every reading reverses the fixed stack objects.
    let second = again(&first);
    let third = again(&second);
    assert_eq!(second, if second.contains("fixedStack:\n") { again(&third) } else { third }, "from:\n{text}");
    true
}

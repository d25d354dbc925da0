//! Test results as JUnit XML.

use std::path::PathBuf;

use super::case::{TestResult, Verdict};
use crate::cli::render::printable;

pub fn document(tests: &[PathBuf], results: &[TestResult]) -> String {
    let failures = results.iter().filter(|result| result.verdict.is_failure()).count();
    let skipped = results.iter().filter(|result| result.verdict == Verdict::Unsupported).count();
    let cases: String = tests.iter().zip(results).map(case).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n\
         <testsuite name=\"mirc\" tests=\"{}\" failures=\"{failures}\" skipped=\"{skipped}\">\n{cases}</testsuite>\n</testsuites>\n",
        results.len()
    )
}

fn case((path, result): (&PathBuf, &TestResult)) -> String {
    let (name, folder) = (path.file_name().unwrap_or_default(), path.parent().unwrap_or(path));
    let (name, folder, details) =
        (escape(&name.to_string_lossy()), escape(&folder.to_string_lossy()), escape(&result.details));
    let inner = match result.verdict {
        Verdict::Unsupported => format!("<skipped message=\"{details}\"/>"),
        verdict if verdict.is_failure() => format!("<failure message=\"{}\">{details}</failure>", verdict.phrase()),
        _ => String::new(),
    };
    format!(
        "<testcase classname=\"{folder}\" name=\"{name}\" time=\"{:.3}\">{inner}</testcase>\n",
        result.time.as_secs_f64()
    )
}

fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

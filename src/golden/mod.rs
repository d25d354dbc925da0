//! Golden-file testing: CHECK matching, RUN lines and regenerating expectations. Text in, text out.

pub mod check;
mod condition;
mod regex;
pub mod script;
pub mod shell;
pub mod update;

pub use regex::Regex;

//! Golden-file testing: CHECK matching, RUN lines and regenerating expectations. Text in, text out.

pub mod check;
mod regex;

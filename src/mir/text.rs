//! Names and other text that the IR keeps without copying it.

use crate::diagnostic::Span;

/// A piece of the input, or of a function's own [`TextPool`]. The default is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Text {
    start: u32,
    /// The top bit is set for text in the pool.
    len: u32,
}

const POOLED: u32 = 1 << 31;

impl Text {
    pub fn is_empty(self) -> bool {
        self.len & !POOLED == 0
    }

    pub fn resolve<'a>(self, source: &'a str, pool: &'a TextPool) -> &'a str {
        let whole = if self.len & POOLED == 0 { source } else { &pool.0 };
        &whole[Span { start: self.start, len: self.len & !POOLED }.range()]
    }
}

impl From<Span> for Text {
    fn from(span: Span) -> Text {
        Text { start: span.start, len: span.len }
    }
}

/// Text that is not in the input as it must be printed.
#[derive(Clone, Debug, Default)]
pub struct TextPool(String);

impl TextPool {
    pub fn add(&mut self, text: &str) -> Text {
        let start = self.0.len() as u32;
        self.0.push_str(text);
        Text { start, len: text.len() as u32 | POOLED }
    }
}

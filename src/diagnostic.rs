//! Errors that point into the user's text. Rendering them is the command line's job.

/// A byte range of an input file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    pub fn new(start: usize, len: usize) -> Span {
        Span { start: start as u32, len: len as u32 }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// One mistake, and where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub message: String,
    /// `None` for a mistake that is not in a file, such as a bad flag.
    pub span: Option<Span>,
    /// Other places that explain it, such as "defined here".
    pub labels: Vec<(Span, String)>,
    /// Show [`Diagnostic::advice`] rather than this.
    pub help: Option<String>,
    pub misspelling: Option<Box<Misspelling>>,
    /// What mirc lacks, if the input is valid and llc would take it.
    pub lacking: Option<Box<str>>,
}

/// A name that is missing from a table so large that the nearest is only looked for if the error is shown.
#[derive(Clone, Debug)]
pub struct Misspelling {
    pub written: String,
    pub known: fn() -> Vec<&'static str>,
}

impl PartialEq for Misspelling {
    fn eq(&self, other: &Misspelling) -> bool {
        self.written == other.written
    }
}

impl Eq for Misspelling {}

impl Diagnostic {
    pub fn at(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { span: Some(span), ..Diagnostic::unlocated(message) }
    }

    pub fn unlocated(message: impl Into<String>) -> Diagnostic {
        let message = message.into();
        Diagnostic { message, span: None, labels: Vec::new(), help: None, misspelling: None, lacking: None }
    }

    pub fn for_lack_of(self, what: impl Into<Box<str>>) -> Diagnostic {
        Diagnostic { lacking: Some(what.into()), ..self }
    }

    pub fn with_label(mut self, span: Span, text: impl Into<String>) -> Diagnostic {
        self.labels.push((span, text.into()));
        self
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Diagnostic {
        self.help = Some(help.into());
        self
    }

    /// Proposes the known name that is nearest to `written`, if one is near.
    pub fn suggesting<'a>(self, written: &str, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        Diagnostic { help: suggestion(written, known).or(self.help), ..self }
    }

    /// What to do about it, if that is known.
    pub fn advice(&self) -> Option<String> {
        let search = |name: &Misspelling| suggestion(&name.written, (name.known)());
        self.help.clone().or_else(|| self.misspelling.as_deref().and_then(search))
    }
}

fn suggestion<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(written, known).map(|name| format!("did you mean `{name}`?"))
}

/// The first of the `known` names with the fewest edits from `written`, ignoring case.
pub fn nearest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_ascii_lowercase();
    let allowed = (written.len() / 3).clamp(2, 8);
    known
        .into_iter()
        .filter(|name| name.len().abs_diff(written.len()) <= allowed)
        .map(|name| (strsim::osa_distance(&written, &name.to_ascii_lowercase()), name))
        .filter(|&(edits, _)| edits <= allowed)
        .min_by_key(|&(edits, _)| edits)
        .map(|(_, name)| name)
}

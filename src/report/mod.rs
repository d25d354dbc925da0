//! The HTML view of a run.

//! The integration tests, in one binary so that they link once.

mod check;
mod command_line;
mod equivalence;
mod lowering;
mod properties;
mod rematerializer;
mod report;
mod runner;
mod text;

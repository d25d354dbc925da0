//! Reads LLVM's textual Machine IR for AMD GPUs, runs passes on it and prints it.
//!
//! Each module uses only those that are listed before it.

pub mod diagnostic;

pub mod target;

pub mod mir;

pub mod parse;
pub mod print;

pub mod analysis;

pub mod equiv;
pub mod verify;

pub mod passes;

pub mod golden;
pub mod report;

pub mod cli;

//! The passes, their table and the driver that runs them.

pub mod allocation;
mod coalesce;
mod context;
pub mod dead_defs;
pub mod driver;
mod expand;
mod live_intervals;
pub mod pipeline;
mod rewriter;
mod table;

pub use context::{Context, Explanation, Handover, Journal, Settings};
pub use table::{PASSES, Pass, Run, Setting, SettingKind};

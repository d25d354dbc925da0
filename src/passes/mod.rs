//! The passes, their table and the driver that runs them.

pub mod allocation;
mod coalesce;
mod context;
mod copy_propagation;
pub mod dead_defs;
mod debug_values;
pub mod driver;
mod expand;
mod greedy;
mod licm;
mod live_intervals;
mod machine_verifier;
mod narrow_tuples;
pub mod pipeline;
mod print_pressure;
mod rematerialize;
pub mod rematerializer;
mod rename_subregs;
mod rewriter;
mod rounds;
mod scheduler;
mod table;

pub use context::{Context, Explanation, Handover, Journal, Settings};
pub use table::{PASSES, Pass, Run, Setting, SettingKind};

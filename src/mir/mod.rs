//! Machine functions, and the only ways to change them.
//!
//! Read with [`Function::inst`], [`Function::insts`] and [`Function::mentions`]. Change through the methods of
//! [`Function`], which keep each register's operand list and the [`Revision`] up to date.

mod block;
mod branches;
mod budget;
mod callee_saved;
mod constraints;
mod edges;
mod edit;
mod effects;
mod frame;
mod function;
mod function_info;
mod header;
mod ids;
mod inline_asm;
mod inst;
mod latency;
mod layout;
mod low_level_type;
mod memory;
mod mentions;
mod module;
mod operand;
mod prolog;
mod recompute;
mod reserved;
mod spellings;
mod spills;
mod successors;
mod text;
mod undo;

pub use block::*;
pub use branches::*;
pub use budget::*;
pub use frame::*;
pub use function::*;
pub use function_info::*;
pub use header::*;
pub use ids::*;
pub use inline_asm::*;
pub use inst::*;
pub use layout::*;
pub use low_level_type::*;
pub use memory::*;
pub use mentions::*;
pub use module::*;
pub use operand::*;
pub use spellings::*;
pub use spills::*;
pub use text::*;

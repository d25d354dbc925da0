//! Is a function well formed?

use crate::diagnostic::Diagnostic;
use crate::mir::Function;

/// Every independent mistake in the function.
pub fn function(_function: &Function) -> Vec<Diagnostic> {
    Vec::new()
}

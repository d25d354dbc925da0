//! Recomputing values near their users.

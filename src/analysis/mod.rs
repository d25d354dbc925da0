//! Facts derived from a function: control flow and liveness.

//! The GCN architecture: registers, opcodes and processors.

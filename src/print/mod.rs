//! Machine functions to text.

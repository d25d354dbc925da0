//! Machine functions, and the only ways to change them.

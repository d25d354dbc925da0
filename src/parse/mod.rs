//! Text to machine functions.

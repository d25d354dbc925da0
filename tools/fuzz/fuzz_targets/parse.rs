//! Feeds arbitrary text to the parser and the printer. `docs/input.md` has the command.

#![no_main]

#[path = "../../../tests/suite/text/stability.rs"]
mod stability;

libfuzzer_sys::fuzz_target!(|text: &str| {
    stability::check(text, text.len() % 2 == 0);
});

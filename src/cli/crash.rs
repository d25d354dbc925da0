//! Turns a panic into an error value, so that a bug in mirc costs one message and no partial output.

use std::cell::RefCell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    static LAST_PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// A panic that was caught.
#[derive(Debug)]
pub struct Crash(String);

impl Crash {
    /// `EX_SOFTWARE`. No verdict on an input has this status.
    pub const STATUS: u8 = 70;

    pub fn during(self, activity: &str) -> Crash {
        Crash(format!("{}, {activity}", self.0))
    }
}

impl fmt::Display for Crash {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "internal error: {}", self.0)
    }
}

impl std::error::Error for Crash {}

/// Keeps each panic's message for [`contain`] and prints nothing, unless `RUST_BACKTRACE` is set.
pub fn silence_panics() {
    let default = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        LAST_PANIC.set(Some(info.to_string().replace('\n', " ")));
        if std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0") {
            default(info);
        }
    }));
}

pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, Crash> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| Crash(LAST_PANIC.take().unwrap_or_else(|| "a thread panicked".into())))
}

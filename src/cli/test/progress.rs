//! A progress bar on the last line of a terminal.
//!
//! The usual crates for this link the maths library, which would slow the start of every command.

use crate::cli::console::Console;

const WIDTH: usize = 40;

pub fn show(console: &mut Console, done: usize, total: usize) {
    if console.is_terminal && done < total {
        console.log(format!("\r[{:WIDTH$}] {done}/{total}", "=".repeat(WIDTH * done / total)));
    }
}

pub fn clear(console: &mut Console) {
    if console.is_terminal {
        console.log("\r\x1b[K");
    }
}

//! Linker flags that shorten start-up, which is most of the time that a small test takes.

use std::env::var;
use std::path::Path;
use std::process::Command;

/// Linux caches a file that is written plainly in large pieces, which are quicker to map at each start.
const PLAIN_WRITES: &str = "-Wl,--no-mmap-output-file";

pub fn announce() {
    let is_native = var("TARGET") == var("HOST");
    let is_static = var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if is_native && !is_static && var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        // The loader then has no unwinder to open and no pointers to relocate, which saves a tenth of such a run.
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-lgcc_eh,--no-whole-archive");
        println!("cargo::rustc-link-arg-bins=-no-pie");
        if linker_takes(PLAIN_WRITES) == Some(true) {
            println!("cargo::rustc-link-arg-bins={PLAIN_WRITES}");
        }
    }
}

/// Links an empty program as cargo would. GNU ld refuses flags that the other linkers have.
fn linker_takes(flag: &str) -> Option<bool> {
    let folder = var("OUT_DIR").ok()?;
    std::fs::write(Path::new(&folder).join("empty.rs"), "fn main() {}").ok()?;
    let mut rustc = Command::new(var("RUSTC").ok()?);
    rustc.args(var("CARGO_ENCODED_RUSTFLAGS").ok()?.split_terminator('\x1f'));
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={flag}")).args(["--out-dir", &folder]).arg(Path::new(&folder).join("empty.rs"));
    Some(rustc.output().ok()?.status.success())
}

//! Linker flags that shorten start-up, which is most of the time that a small test takes.

use std::env::var;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Linker scripts that stand in for the shared libraries which rustc names. A package cannot ask for `crt-static`.
const STATIC_LIBRARIES: [(&str, &str); 3] = [
    ("libc.so", "GROUP(-l:libc.a -l:libgcc_eh.a -l:libgcc.a)"),
    ("libm.so", "INPUT(-l:libm.a)"),
    ("libgcc_s.so", "INPUT(-l:libgcc_eh.a)"),
];

/// Linux caches a file that is written plainly in large pieces, which are quicker to map at each start.
const PLAIN_WRITES: &str = "-Wl,--no-mmap-output-file";

/// It fails unless threads and unwinding work.
const TRIAL: &str = "fn main() { std::thread::spawn(|| panic!()).join().unwrap_err(); }";

pub fn announce() {
    println!("cargo::rerun-if-env-changed=MIRC_LINK_DYNAMICALLY");
    let is_native = var("TARGET") == var("HOST") && var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu"));
    if !is_native || var("MIRC_LINK_DYNAMICALLY").is_ok() {
        return;
    }
    let folder = PathBuf::from(var("OUT_DIR").expect("run by cargo")).join("linking");
    fs::create_dir_all(&folder).expect("the build folder is writable");
    for (name, text) in STATIC_LIBRARIES.into_iter().chain([("trial.rs", TRIAL)]) {
        fs::write(folder.join(name), text).expect("the build folder is writable");
    }
    // With no library to load and no pointer to relocate, such a run takes a quarter less.
    let search = format!("-L{}", folder.display());
    for flags in [&["-static", "-no-pie", &search][..], &[PLAIN_WRITES]] {
        if work(flags, &folder) == Some(true) {
            flags.iter().for_each(|flag| println!("cargo::rustc-link-arg-bins={flag}"));
        }
    }
}

/// Links a program as cargo would, and runs it. Some systems lack static libraries, and GNU ld lacks some flags.
fn work(flags: &[&str], folder: &Path) -> Option<bool> {
    let mut rustc = Command::new(var("RUSTC").ok()?);
    rustc.args(var("CARGO_ENCODED_RUSTFLAGS").ok()?.split_terminator('\x1f'));
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(flags.iter().map(|flag| format!("-Clink-arg={flag}"))).arg("--out-dir").arg(folder);
    let is_linked = rustc.arg(folder.join("trial.rs")).output().ok()?.status.success();
    Some(is_linked && Command::new(folder.join("trial")).output().ok()?.status.success())
}

//! Linker flags that shorten start-up, which is most of the time that a small test takes.

use std::env::var;

pub fn announce() {
    let is_native = var("TARGET") == var("HOST");
    let is_static = var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if is_native && !is_static && var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        // The loader then has no unwinder to open and no pointers to relocate, which saves a tenth of such a run.
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-lgcc_eh,--no-whole-archive");
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}

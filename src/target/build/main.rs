//! The build script: turns the text in `src/target/data` into arrays that the program uses in place.

mod linking;
mod opcodes;
mod output;
mod processors;
#[path = "../records.rs"]
mod records;
mod registers;
mod scheduling;
mod text;

fn main() {
    println!("cargo::rerun-if-changed=src/target/data");
    let mut output = output::Output::default();
    let names = registers::write(&mut output);
    opcodes::write(&mut output, &names);
    processors::write(&mut output);
    scheduling::write(&mut output);
    output.finish();
    linking::announce();
}

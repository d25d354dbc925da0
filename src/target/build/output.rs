//! Writes arrays as binary files, and the Rust that includes them.

use crate::records::{ABSENT, Run, hash_name};
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use zerocopy::{Immutable, IntoBytes};

#[derive(Default)]
struct Pool {
    bytes: Vec<u8>,
    len: u32,
    known: HashMap<Vec<u8>, Run>,
}

#[derive(Default)]
pub struct Output {
    source: String,
    names: String,
    /// By the name of the array and the type that the program reads from it.
    pools: BTreeMap<(&'static str, &'static str), Pool>,
}

fn path(file: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("OUT_DIR").expect("run by cargo")).join(file)
}

impl Output {
    pub fn array<T: IntoBytes + Immutable>(&mut self, name: &str, items: &[T]) {
        let element = std::any::type_name::<T>().rsplit("::").next().expect("a type name");
        self.include(name, element, items.as_bytes(), items.len());
    }

    fn include(&mut self, name: &str, element: &str, bytes: &[u8], len: usize) {
        std::fs::write(path(name), bytes).expect("the build folder is writable");
        let include = if element == "u8" { "*include_bytes!" } else { "zerocopy::include_value!" };
        self.source +=
            &format!("pub static {name}: [{element}; {len}] = {include}(concat!(env!(\"OUT_DIR\"), \"/{name}\"));\n");
    }

    /// Stores `items` in a pool, once however often they are given.
    pub fn pooled<T: IntoBytes + Immutable>(&mut self, pool: (&'static str, &'static str), items: &[T]) -> Run {
        let Pool { bytes, len, known } = self.pools.entry(pool).or_default();
        *known.entry(items.as_bytes().to_vec()).or_insert_with(|| {
            let run = Run { start: *len, len: items.len() as u32 };
            bytes.extend_from_slice(items.as_bytes());
            *len += run.len;
            run
        })
    }

    pub fn name(&mut self, name: &str) -> Run {
        self.names += name;
        Run { start: (self.names.len() - name.len()) as u32, len: name.len() as u32 }
    }

    pub fn name_index(&mut self, array: &str, names: &[impl AsRef<str>]) {
        let mut index = vec![ABSENT; (names.len() * 2).next_power_of_two()];
        for (number, name) in names.iter().enumerate() {
            let start = hash_name(name.as_ref().as_bytes());
            let free = (start..).map(|probe| probe % index.len()).find(|&place| index[place] == ABSENT);
            index[free.expect("the index is half empty")] = number as u16;
        }
        self.array(array, &index);
    }

    pub fn constants(&mut self, kind: &str, named: impl IntoIterator<Item = (usize, impl AsRef<str>)>) {
        self.source += &format!("#[allow(non_upper_case_globals)]\nimpl {kind} {{\n");
        for (number, name) in named {
            self.source += &format!("pub const {}: {kind} = {kind}({number});\n", name.as_ref());
        }
        self.source += "}\n";
    }

    pub fn finish(mut self) {
        for ((name, element), pool) in std::mem::take(&mut self.pools) {
            self.include(name, element, &pool.bytes, pool.len as usize);
        }
        std::fs::write(path("names"), &self.names).expect("the build folder is writable");
        self.source += "pub static NAMES: &str = include_str!(concat!(env!(\"OUT_DIR\"), \"/names\"));\n";
        std::fs::write(path("tables.rs"), &self.source).expect("the build folder is writable");
    }
}

pub const REGISTER_LISTS: (&str, &str) = ("REGISTER_LISTS", "PhysReg");
pub const NUMBER_LISTS: (&str, &str) = ("NUMBER_LISTS", "u16");
pub const BIT_LISTS: (&str, &str) = ("BIT_LISTS", "u64");

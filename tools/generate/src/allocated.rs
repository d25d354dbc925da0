//! Spells a sketch with physical registers.

use crate::sketch::{Bank, Part, Sketch};
use std::collections::BTreeSet;
use std::fmt::Write;

/// A register's prefix and number.
type Dword = (&'static str, u32);

fn dwords(sketch: &Sketch, part: Part) -> impl Iterator<Item = Dword> {
    let variable = sketch.variables[part.variable];
    let prefix = match variable.bank {
        Bank::Scalar | Bank::Mask => "sgpr",
        Bank::Vector => "vgpr",
        Bank::Accumulator => "agpr",
    };
    (part.first..part.first + part.width).map(move |lane| (prefix, variable.base + lane))
}

fn name(dwords: impl IntoIterator<Item = Dword>) -> String {
    let names: Vec<String> = dwords.into_iter().map(|(prefix, number)| format!("{prefix}{number}")).collect();
    format!("${}", names.join("_"))
}

/// Nothing reads what a call has clobbered, so calls need no rule.
fn live_ins(sketch: &Sketch) -> Vec<BTreeSet<Dword>> {
    let mut live_ins = vec![BTreeSet::new(); sketch.blocks.len()];
    loop {
        let known = live_ins.clone();
        for (number, block) in sketch.blocks.iter().enumerate().rev() {
            let mut live: BTreeSet<Dword> = block.successors.iter().flat_map(|&to| live_ins[to].clone()).collect();
            for statement in block.statements.iter().rev() {
                statement.def.into_iter().flat_map(|def| dwords(sketch, def)).for_each(|dword| _ = live.remove(&dword));
                live.extend(statement.uses.iter().flat_map(|&part| dwords(sketch, part)));
            }
            live_ins[number] = live;
        }
        if live_ins == known {
            return live_ins;
        }
    }
}

pub fn body(sketch: &Sketch) -> String {
    let mut text = String::new();
    for (number, live) in live_ins(sketch).into_iter().enumerate() {
        text += &sketch.label(number, &live.into_iter().map(|dword| name([dword])).collect::<Vec<_>>().join(", "));
        for statement in &sketch.blocks[number].statements {
            // Copy propagation changes only the registers that are marked.
            let is_fixed = statement.text.contains(", implicit {}") || statement.text.starts_with('$');
            let operand = |part| format!("{}{}", if is_fixed { "" } else { "renamable " }, name(dwords(sketch, part)));
            let def = statement.def.map(|def| format!("{} = ", operand(def)));
            let _ = writeln!(text, "    {}{}", def.unwrap_or_default(), statement.spelled(operand));
        }
    }
    text
}

//! A function before its form is chosen.

use crate::Form;
use std::fmt::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    Scalar,
    Vector,
    Accumulator,
    /// Scalar registers with a bit for each thread.
    Mask,
}

#[derive(Clone, Copy)]
pub struct Target {
    pub cpu: &'static str,
    pub has_accumulators: bool,
    pub aligns_vectors: bool,
    pub wave_size: u32,
}

pub const TARGETS: [Target; 5] = [
    Target { cpu: "gfx906", has_accumulators: false, aligns_vectors: false, wave_size: 64 },
    Target { cpu: "gfx900", has_accumulators: false, aligns_vectors: false, wave_size: 64 },
    Target { cpu: "gfx908", has_accumulators: true, aligns_vectors: false, wave_size: 64 },
    Target { cpu: "gfx90a", has_accumulators: true, aligns_vectors: true, wave_size: 64 },
    Target { cpu: "gfx1030", has_accumulators: false, aligns_vectors: false, wave_size: 32 },
];

/// How many spill slots of each of the two kinds an allocated function has.
pub const SLOTS_PER_BANK: usize = 2;

impl Target {
    /// The multiple of which a tuple's first dword must be.
    pub fn alignment(self, bank: Bank, width: u32) -> u32 {
        match bank {
            Bank::Scalar | Bank::Mask => width.next_power_of_two().min(4),
            _ if self.aligns_vectors => width.min(2),
            _ => 1,
        }
    }

    pub fn class(self, bank: Bank, width: u32) -> String {
        let aligned = if self.aligns_vectors { "_align2" } else { "" };
        match (bank, width) {
            (Bank::Mask, 1) => "sreg_32_xm0_xexec".to_owned(),
            (Bank::Mask, _) => "sreg_64_xexec".to_owned(),
            (Bank::Scalar, _) => format!("sgpr_{}", 32 * width),
            (Bank::Vector, 1) => "vgpr_32".to_owned(),
            (Bank::Vector, _) => format!("vreg_{}{aligned}", 32 * width),
            (Bank::Accumulator, 1) => "agpr_32".to_owned(),
            (Bank::Accumulator, _) => format!("areg_{}{aligned}", 32 * width),
        }
    }
}

/// A virtual register, or a stretch of physical ones.
#[derive(Clone, Copy)]
pub struct Variable {
    pub bank: Bank,
    pub width: u32,
    /// The number of its first physical register.
    pub base: u32,
    /// Whether it has just one def.
    pub is_temporary: bool,
}

/// Some dwords of a variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Part {
    pub variable: usize,
    pub first: u32,
    pub width: u32,
}

impl Part {
    pub fn lanes(self) -> u32 {
        ((1 << self.width) - 1) << self.first
    }

    /// Such as `sub1_sub2`.
    pub fn index(self) -> String {
        (self.first..self.first + self.width).map(|lane| format!("sub{lane}")).collect::<Vec<_>>().join("_")
    }
}

#[derive(Default)]
pub struct Statement {
    pub def: Option<Part>,
    /// Whether the def leaves the variable's other lanes undefined.
    pub forgets: bool,
    /// The instruction after its def, with `{}` for each use.
    pub text: String,
    pub uses: Vec<Part>,
    pub is_call: bool,
}

impl Statement {
    /// The instruction after its def, with each use spelled by `name`.
    pub fn spelled(&self, name: impl Fn(Part) -> String) -> String {
        self.uses.iter().fold(self.text.clone(), |text, &part| text.replacen("{}", &name(part), 1))
    }
}

#[derive(Default)]
pub struct Block {
    pub statements: Vec<Statement>,
    pub successors: Vec<usize>,
}

pub struct Sketch {
    pub form: Form,
    pub target: Target,
    pub variables: Vec<Variable>,
    pub blocks: Vec<Block>,
}

/// What a function with virtual registers is given.
pub const ARGUMENTS: &str = "$sgpr4, $vgpr0";

impl Sketch {
    pub fn header(&self, seed: u64) -> String {
        let Target { cpu, has_accumulators, aligns_vectors, .. } = self.target;
        let mut text = format!("# RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu={cpu} -run-pass=none -o - %s\n");
        text += &format!("---\nname: seed_{seed}\ntracksRegLiveness: true\n");
        if self.form == Form::Virtual {
            text += "isSSA: false\n";
        }
        if self.blocks.iter().flat_map(|block| &block.statements).any(|statement| statement.is_call) {
            text += "frameInfo:\n  adjustsStack: true\n  hasCalls: true\n";
        }
        if self.form == Form::Allocated {
            text += "stack:\n";
            for slot in 0..2 * SLOTS_PER_BANK {
                let stack = if slot < SLOTS_PER_BANK { "default" } else { "sgpr-spill" };
                let _ =
                    writeln!(text, "  - {{ id: {slot}, type: spill-slot, size: 4, alignment: 4, stack-id: {stack} }}");
            }
        }
        text += "machineFunctionInfo:\n  isEntryFunction: true\n  scratchRSrcReg: '$sgpr96_sgpr97_sgpr98_sgpr99'\n";
        text += "  stackPtrOffsetReg: '$sgpr32'\n";
        let saved_exec = if self.target.wave_size == 32 { "$sgpr94" } else { "$sgpr94_sgpr95" };
        text += &format!("  sgprForEXECCopy: '{saved_exec}'\n");
        if has_accumulators && !aligns_vectors {
            text += "  vgprForAGPRCopy: '$vgpr31'\n";
        }
        text + "body: |\n"
    }

    pub fn label(&self, block: usize, live_ins: &str) -> String {
        let mut text = format!("{}  bb.{block}:\n", if block == 0 { "" } else { "\n" });
        let successors: Vec<String> = self.blocks[block].successors.iter().map(|to| format!("%bb.{to}")).collect();
        for (key, list) in [("successors", successors.join(", ").as_str()), ("liveins", live_ins)] {
            if !list.is_empty() {
                let _ = writeln!(text, "    {key}: {list}");
            }
        }
        text
    }

    pub fn is_whole(&self, part: Part) -> bool {
        part.width == self.variables[part.variable].width
    }

    /// `%N`, with the part's index unless it is the whole.
    pub fn virtual_name(&self, number: usize, part: Part) -> String {
        if self.is_whole(part) { format!("%{number}") } else { format!("%{number}.{}", part.index()) }
    }

    pub fn class_of(&self, variable: usize) -> String {
        self.target.class(self.variables[variable].bank, self.variables[variable].width)
    }

    pub fn virtual_body(&self) -> String {
        let name = |part: Part| self.virtual_name(part.variable, part);
        let mut text = String::new();
        for (number, block) in self.blocks.iter().enumerate() {
            text += &self.label(number, if number == 0 { ARGUMENTS } else { "" });
            for statement in &block.statements {
                let flag = if statement.forgets { "undef " } else { "" };
                let def = statement.def.map(|def| format!("{flag}{}:{} = ", name(def), self.class_of(def.variable)));
                let _ = writeln!(text, "    {}{}", def.unwrap_or_default(), statement.spelled(name));
            }
        }
        text
    }
}

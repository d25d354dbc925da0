//! What is timed.

/// One line of the results for each input.
pub struct Row {
    pub name: &'static str,
    /// llc compiles an IR input up to this pass to make the MIR.
    pub stage: &'static str,
    /// `-run-pass=NAME` if empty.
    flags: &'static [&'static str],
}

impl Row {
    const fn pass(name: &'static str) -> Row {
        Row::at(name, name)
    }

    const fn at(name: &'static str, stage: &'static str) -> Row {
        Row { name, stage, flags: &[] }
    }

    pub fn flags(&self) -> Vec<String> {
        match self.flags {
            [] => vec![format!("-run-pass={}", self.name)],
            flags => flags.iter().map(|&flag| flag.to_owned()).collect(),
        }
    }
}

pub const ROWS: [Row; 23] = [
    Row::at("none", "register-coalescer"),
    Row::at("machineverifier", "register-coalescer"),
    Row::pass("early-machinelicm"),
    Row { name: "print<live-intervals>", stage: "register-coalescer", flags: &["-passes=print<live-intervals>"] },
    Row::pass("register-coalescer"),
    Row::pass("rename-independent-subregs"),
    Row::pass("rewrite-partial-reg-uses"),
    Row::at("amdgpu-print-rp", "machine-scheduler"),
    Row::at("rematerialize", "machine-scheduler"),
    Row::pass("machine-scheduler"),
    Row::at("greedy,virtregrewriter", "greedy"),
    Row { name: "three-rounds", stage: "greedy", flags: &["-start-before=greedy,0", "-stop-after=virtregrewriter,2"] },
    Row::pass("stack-slot-coloring"),
    Row::pass("si-lower-sgpr-spills"),
    Row::pass("si-pre-allocate-wwm-regs"),
    Row::at("si-lower-wwm-copies", "amdgpu-reserve-wwm-regs"),
    Row::pass("amdgpu-reserve-wwm-regs"),
    Row::at("amdgpu-nsa-reassign", "greedy,2"),
    Row::at("amdgpu-rewrite-agpr-copy-mfma", "greedy,2"),
    Row::pass("amdgpu-mark-last-scratch-load"),
    Row::pass("machine-cp"),
    Row::pass("machinelicm"),
    Row::at("postrapseudos", "machinelicm"),
];

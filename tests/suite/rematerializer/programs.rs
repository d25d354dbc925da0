//! Seeded functions that are rich in values: chains, shared inputs, tuples in parts, and inputs that are overwritten.

use fastrand::Rng;

pub struct Shape {
    pub blocks: usize,
    /// In each block, at most.
    pub insts: usize,
    /// Whether some blocks run for fewer threads.
    pub diverges: bool,
}

pub fn function(seed: u64, shape: &Shape) -> String {
    let mut writer =
        Writer { random: Rng::with_seed(seed), lines: Vec::new(), regs: 0, blocks: 0, readable: Vec::new() };
    writer.start_block();
    writer.opaque_pair();
    for _ in 0..shape.blocks {
        writer.stretch(shape);
    }
    writer.start_block();
    for (name, _) in std::mem::take(&mut writer.readable) {
        if writer.random.bool() {
            writer.line(format!("S_NOP 0, implicit {name}"));
        }
    }
    format!(
        "---\nname: seed_{seed}\ntracksRegLiveness: true\nbody: |\n{}\n    S_ENDPGM 0\n...\n",
        writer.lines.join("\n")
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Scalar,
    Vector,
    /// A vector that cannot be recomputed, and may be written again.
    Opaque,
}

#[derive(Clone, Copy)]
enum Stretch {
    Straight,
    Loop,
    Skippable,
    ForSomeThreads,
    LoopThatThreadsLeave,
}

struct Writer {
    random: Rng,
    lines: Vec<String>,
    regs: usize,
    blocks: usize,
    /// The dwords that have a value on every path to here.
    readable: Vec<(String, Kind)>,
}

impl Writer {
    fn line(&mut self, text: String) {
        self.lines.push(format!("    {text}"));
    }

    fn start_block(&mut self) {
        self.lines.push(format!("  bb.{}:", self.blocks));
        self.blocks += 1;
    }

    fn new_reg(&mut self) -> String {
        self.regs += 1;
        format!("%{}", self.regs - 1)
    }

    fn pick(&mut self, is_fit: impl Fn(Kind) -> bool) -> String {
        let fit: Vec<_> = self.readable.iter().filter(|dword| is_fit(dword.1)).collect();
        let oldest = if self.random.bool() { 0 } else { fit.len().saturating_sub(3) };
        fit[self.random.usize(oldest..fit.len())].0.clone()
    }

    fn stretch(&mut self, shape: &Shape) {
        use Stretch::*;
        let kinds = [Straight, Loop, Skippable, ForSomeThreads, LoopThatThreadsLeave];
        let kind = kinds[self.random.usize(..if shape.diverges { 5 } else { 3 })];
        let (body, known, saved) = (self.blocks, self.readable.len(), self.new_reg());
        match kind {
            Straight | Loop => {}
            Skippable => self.line(format!("S_CBRANCH_SCC1 %bb.{}, implicit undef $scc", body + 1)),
            ForSomeThreads => {
                let (mask, effects) = (self.mask(), "implicit-def $exec, implicit-def $scc, implicit $exec");
                self.line(format!("{saved}:sreg_64 = S_AND_SAVEEXEC_B64 {mask}, {effects}"));
                self.line(format!("S_CBRANCH_EXECZ %bb.{}, implicit $exec", body + 1));
            }
            LoopThatThreadsLeave => self.line(format!("{saved}:sreg_64 = COPY $exec")),
        }
        self.start_block();
        (0..self.random.usize(..=shape.insts)).for_each(|_| self.inst());
        match kind {
            Straight => {}
            Loop => self.line(format!("S_CBRANCH_SCC1 %bb.{body}, implicit undef $scc")),
            Skippable | ForSomeThreads => self.readable.truncate(known),
            LoopThatThreadsLeave => {
                let mask = self.mask();
                self.line(format!("$exec = S_ANDN2_B64_term $exec, {mask}, implicit-def $scc"));
                self.line(format!("S_CBRANCH_EXECNZ %bb.{body}, implicit $exec"));
            }
        }
        self.start_block();
        if matches!(kind, ForSomeThreads | LoopThatThreadsLeave) {
            self.line(format!("$exec = S_OR_B64 $exec, {saved}, implicit-def $scc"));
        }
    }

    fn mask(&mut self) -> String {
        let (mask, tested) = (self.new_reg(), self.pick(|kind| kind != Kind::Scalar));
        self.line(format!("{mask}:sreg_64 = V_CMP_EQ_U32_e64 0, {tested}, implicit $exec"));
        mask
    }

    fn inst(&mut self) {
        let (any, opaque) = (self.pick(|_| true), self.pick(|kind| kind == Kind::Opaque));
        let number = self.random.u8(..60);
        match self.random.u8(..16) {
            0 => self.opaque_pair(),
            1 => self.line(format!("S_NOP 0, implicit-def {opaque}")),
            2 => self.line(format!("DBG_VALUE {any}, $noreg")),
            3..=5 => self.line(format!("S_NOP 0, implicit {any}")),
            6 => self.define("sreg_32", format!("S_MOV_B32 {number}"), Kind::Scalar),
            7 | 8 => self.tuple(),
            9..=11 => self.define("vgpr_32", format!("V_MOV_B32_e32 {number}, implicit $exec"), Kind::Vector),
            _ => {
                let computation = self.computation();
                self.define("vgpr_32", computation, Kind::Vector);
            }
        }
    }

    fn computation(&mut self) -> String {
        let (first, second) = (self.pick(|_| true), self.pick(|kind| kind != Kind::Scalar));
        if self.random.bool() {
            return format!("V_NOT_B32_e32 {first}, implicit $exec");
        }
        format!("V_ADD_U32_e32 {first}, {second}, implicit $exec")
    }

    fn define(&mut self, class: &str, computation: String, kind: Kind) {
        let reg = self.new_reg();
        self.line(format!("{reg}:{class} = {computation}"));
        self.readable.push((reg, kind));
    }

    fn opaque_pair(&mut self) {
        let reg = self.new_reg();
        self.line(format!("S_NOP 0, implicit-def {reg}:vreg_64"));
        self.readable.extend([0, 1].map(|part| (format!("{reg}.sub{part}"), Kind::Opaque)));
    }

    /// Written a part at a time; the last part may stay undefined.
    fn tuple(&mut self) {
        let (reg, parts) = (self.new_reg(), self.random.usize(1..=3));
        for part in 0..parts {
            let (flag, computation) = (if part == 0 { "undef " } else { "" }, self.computation());
            self.line(format!("{flag}{reg}.sub{part}:vreg_96 = {computation}"));
        }
        self.readable.extend((0..parts).map(|part| (format!("{reg}.sub{part}"), Kind::Vector)));
    }
}

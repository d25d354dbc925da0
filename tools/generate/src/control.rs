//! The variables and the control flow of a sketch.

use crate::Form;
use crate::sketch::{Bank, Block, Part, Sketch, TARGETS, Variable};
use fastrand::Rng;

const DEEPEST_NESTING: u32 = 3;

/// Each stretch of physical registers has some that a call preserves and some that it does not.
const PHYSICAL: [(Bank, u32, u32); 3] = [(Bank::Scalar, 36, 12), (Bank::Vector, 36, 12), (Bank::Accumulator, 0, 8)];
/// Lane masks of an allocated function live from here on, where calls leave them alone.
const FIRST_MASK_REGISTER: u32 = 48;

/// Which constructs a function may have. Each has only some, so that the others are not always in the way.
#[derive(Clone, Copy)]
pub struct Features {
    pub calls: bool,
    pub divergence: bool,
    pub memory: bool,
    pub undefined_lanes: bool,
}

pub struct Builder {
    pub sketch: Sketch,
    pub random: Rng,
    pub features: Features,
    /// By variable: the lanes that may be read here. None for a temporary that is out of scope.
    pub readable: Vec<u32>,
    depth: u32,
}

impl Builder {
    pub fn sketch(form: Form, seed: u64) -> Sketch {
        let mut random = Rng::with_seed(seed);
        let mut one_in = |count: u32| random.u32(..count) == 0;
        let features =
            Features { calls: one_in(3), divergence: one_in(2), memory: one_in(3), undefined_lanes: !one_in(4) };
        let target = TARGETS[random.usize(..TARGETS.len())];
        let sketch = Sketch { form, target, variables: Vec::new(), blocks: vec![Block::default()] };
        let mut builder = Builder { sketch, random, features, readable: Vec::new(), depth: 0 };
        if form == Form::Allocated {
            builder.physical_variables();
        } else {
            builder.virtual_variables();
        }
        builder.sequence();
        builder.finish();
        builder.sketch
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    pub fn add_variable(&mut self, bank: Bank, width: u32, is_temporary: bool) -> Part {
        self.sketch.variables.push(Variable { bank, width, base: 0, is_temporary });
        self.readable.push(0);
        Part { variable: self.readable.len() - 1, first: 0, width }
    }

    fn physical_variables(&mut self) {
        for (bank, base, width) in PHYSICAL.into_iter().take(2 + usize::from(self.sketch.target.has_accumulators)) {
            let whole = self.add_variable(bank, width, false);
            self.sketch.variables[whole.variable].base = base;
            self.readable[whole.variable] = whole.lanes();
        }
    }

    fn virtual_variables(&mut self) {
        let is_crowded = self.one_in(8);
        let count = if is_crowded { self.random.usize(25..70) } else { self.random.usize(2..8) };
        let scalar_share = [0, 1, 1, 2, 4][self.random.usize(..5)];
        for _ in 0..count {
            let bank = match () {
                () if self.random.u32(..4) < scalar_share => Bank::Scalar,
                () if self.sketch.target.has_accumulators && self.one_in(5) => Bank::Accumulator,
                () => Bank::Vector,
            };
            let width = if self.one_in(25) { 8 } else { [1, 1, 2, 2, 2, 3, 4, 4][self.random.usize(..8)] };
            let whole = self.add_variable(bank, width, false);
            self.initialize(whole);
        }
    }

    fn current(&self) -> usize {
        self.sketch.blocks.len() - 1
    }

    /// Starts a block that the current one falls into.
    fn next_block(&mut self) -> usize {
        let next = self.sketch.blocks.len();
        self.add_edge(next - 1, next);
        self.sketch.blocks.push(Block::default());
        next
    }

    fn add_edge(&mut self, from: usize, to: usize) {
        if !self.sketch.blocks[from].successors.contains(&to) {
            self.sketch.blocks[from].successors.push(to);
        }
    }

    /// Ends the current block with a branch, whose target [`Builder::aim`] fills in.
    fn branch(&mut self, text: &str) -> usize {
        self.emit(text, &[]);
        self.current()
    }

    fn uniform_branch(&mut self) -> usize {
        let opcode = if self.random.bool() { "S_CBRANCH_SCC1" } else { "S_CBRANCH_SCC0" };
        let Some(tested) = self.source(Bank::Scalar, 1).filter(|_| self.one_in(3)) else {
            return self.branch(&format!("{opcode} TARGET, implicit undef $scc"));
        };
        self.emit("S_CMP_LG_U32 {}, 0, implicit-def $scc", &[tested]);
        self.branch(&format!("{opcode} TARGET, implicit $scc"))
    }

    fn aim(&mut self, from: usize, to: usize) {
        if let Some(branch) = self.sketch.blocks[from].statements.last_mut() {
            branch.text = branch.text.replace("TARGET", &format!("%bb.{to}"));
        }
        self.add_edge(from, to);
    }

    fn sequence(&mut self) {
        let regions = match self.depth {
            0 => self.random.u32(1..4),
            DEEPEST_NESTING.. => 0,
            _ => u32::from(self.one_in(3)),
        };
        self.statements();
        for _ in 0..regions {
            self.region();
            self.statements();
        }
    }

    /// A sequence that control may skip or repeat. What could be read before it can be read after it.
    fn nested(&mut self) {
        let before = self.readable.clone();
        self.depth += 1;
        self.sequence();
        self.depth -= 1;
        self.readable[before.len()..].fill(0);
        if self.sketch.form == Form::Allocated {
            self.make_readable(&before);
        }
    }

    fn region(&mut self) {
        match self.random.u32(..if self.features.divergence { 9 } else { 5 }) {
            0 => self.conditional(),
            1 => self.alternatives(),
            2 | 3 => self.repetition(),
            4 => self.tangle(),
            5..8 => self.divergent_conditional(),
            _ => self.divergent_repetition(),
        }
    }

    fn conditional(&mut self) {
        let head = self.uniform_branch();
        self.next_block();
        self.nested();
        let join = self.next_block();
        self.aim(head, join);
    }

    fn alternatives(&mut self) {
        let (head, before) = (self.uniform_branch(), self.readable.clone());
        self.next_block();
        self.nested();
        let first_end = self.branch("S_BRANCH TARGET");
        self.sketch.blocks.push(Block::default());
        self.aim(head, first_end + 1);
        self.readable[..before.len()].copy_from_slice(&before);
        self.nested();
        let join = self.next_block();
        self.aim(first_end, join);
    }

    fn repetition(&mut self) {
        let header = self.next_block();
        self.nested();
        let latch = self.uniform_branch();
        self.aim(latch, header);
        self.next_block();
    }

    /// Blocks that branch to each other at random, which gives critical edges and loops with several entries.
    fn tangle(&mut self) {
        let (mut starts, mut ends) = (Vec::new(), Vec::new());
        for _ in 0..self.random.u32(2..5) {
            starts.push(self.next_block());
            self.nested();
            ends.push(self.uniform_branch());
        }
        starts.push(self.next_block());
        for end in ends {
            let choices: Vec<usize> = starts.iter().copied().filter(|&start| start != end + 1).collect();
            let target = choices[self.random.usize(..choices.len())];
            self.aim(end, target);
        }
    }

    /// Fills in `@exec` and `_BW` for the wave size.
    fn for_wave(&self, text: &str) -> String {
        let (exec, suffix) = if self.sketch.target.wave_size == 32 { ("$exec_lo", "_B32") } else { ("$exec", "_B64") };
        text.replace("@exec", exec).replace("_BW", suffix)
    }

    /// In an allocated function, the register pair `slot` holds it.
    fn mask(&mut self, slot: u32, text: &str, uses: &[Part]) -> Part {
        let mask = self.add_variable(Bank::Mask, self.sketch.target.wave_size / 32, true);
        self.sketch.variables[mask.variable].base = FIRST_MASK_REGISTER + 2 * slot;
        self.assign(mask, &self.for_wave(text), uses);
        mask
    }

    fn condition(&mut self) -> Part {
        match self.source(Bank::Vector, 1) {
            Some(tested) => self.mask(DEEPEST_NESTING, "V_CMP_LT_U32_e64 7, {}, implicit $exec", &[tested]),
            None => self.mask(DEEPEST_NESTING, "S_MOV_BW 21", &[]),
        }
    }

    fn divergent_conditional(&mut self) {
        let condition = self.condition();
        let saved = self.mask(self.depth, "COPY @exec, implicit-def @exec", &[]);
        let narrowed = self.mask(DEEPEST_NESTING, "S_AND_BW {}, {}, implicit-def dead $scc", &[saved, condition]);
        self.emit(&self.for_wave("@exec = S_MOV_BW_term {}"), &[narrowed]);
        let head = self.branch("S_CBRANCH_EXECZ TARGET, implicit $exec");
        self.next_block();
        self.nested();
        let join = self.restore(saved);
        self.aim(head, join);
    }

    fn divergent_repetition(&mut self) {
        let saved = self.mask(self.depth, "S_MOV_BW @exec", &[]);
        let header = self.next_block();
        self.nested();
        let done = self.condition();
        self.emit(&self.for_wave("@exec = S_ANDN2_BW_term @exec, {}, implicit-def dead $scc"), &[done]);
        let latch = self.branch("S_CBRANCH_EXECNZ TARGET, implicit $exec");
        self.aim(latch, header);
        self.restore(saved);
    }

    /// Starts a block by switching the saved threads back on.
    fn restore(&mut self, saved: Part) -> usize {
        let block = self.next_block();
        self.emit(&self.for_wave("@exec = S_OR_BW @exec, {}, implicit-def dead $scc"), &[saved]);
        block
    }

    fn finish(&mut self) {
        for variable in 0..self.readable.len() {
            let Variable { bank, width, .. } = self.sketch.variables[variable];
            let parts: Vec<Part> = match self.sketch.form {
                Form::Allocated => (0..width).map(|first| Part { variable, first, width: 1 }).collect(),
                _ => vec![Part { variable, first: 0, width }],
            };
            for part in parts {
                if bank != Bank::Mask && self.can_read(part) && !self.one_in(3) {
                    self.emit("S_NOP 0, implicit {}", &[part]);
                }
            }
        }
        self.emit("S_ENDPGM 0", &[]);
    }
}

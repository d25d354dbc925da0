//! Runs a program on made-up inputs, with hashes for the meanings of opcodes.

use super::program::{Action, EffectKind, Location, Logic, Operation, Origin, Place, Program, Role, Source, Threads};
use super::value::{Commutation, Constant, Graph, Kind, Value, View};
use crate::mir::{BlockId, IdVec};
use crate::target::{GcnFlags, Opcode};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// A dword, of which only the bits in `known` are defined. The others are zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Word {
    pub bits: u32,
    pub known: u32,
}

impl Word {
    fn new(bits: u32) -> Word {
        Word { bits, known: u32::MAX }
    }

    fn from_hash(hash: Option<u64>, salt: u64) -> Word {
        hash.map_or(Word::default(), |hash| Word::new(mix(hash, salt) as u32))
    }
}

/// A word for each thread, or one for all.
#[derive(Clone, Debug)]
pub struct Cell(SmallVec<[Word; 1]>);

impl Cell {
    fn uniform(word: Word) -> Cell {
        Cell(smallvec![word])
    }

    pub fn at(&self, thread: usize) -> Word {
        self.0[thread.min(self.0.len() - 1)]
    }
}

fn mix(state: u64, value: u64) -> u64 {
    let mixed = (state.rotate_left(23) ^ value).wrapping_add(0x9e37_79b9_7f4a_7c15).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (mixed ^ mixed >> 29).wrapping_mul(0x94d0_49bb_1331_11eb) ^ mixed >> 32
}

/// An effect that has happened.
pub struct Event {
    pub effect: u32,
    pub inputs: Vec<Cell>,
    pub active: u64,
    /// How many blocks had been entered.
    pub progress: usize,
}

/// What is the same for both programs in one run.
#[derive(Clone, Copy)]
pub struct World<'a> {
    pub graph: &'a Graph,
    pub seed: u64,
    /// 1 where threads cannot differ in their paths; else the wave size.
    pub threads: usize,
}

pub struct Machine<'a> {
    world: World<'a>,
    program: &'a Program<'a>,
    /// `None` until it is written.
    cells: IdVec<Location, Option<Cell>>,
    occurrences: FxHashMap<u64, u64>,
    barriers: u64,
    /// Whether each branch is taken, in turn. Where choices are given beforehand, the run follows them.
    pub choices: Vec<bool>,
    branches: usize,
    pub events: Vec<Event>,
    pub path: Vec<BlockId>,
    pub next: Option<BlockId>,
    /// How many events there were when exec became undefined.
    pub exec_lost_at: Option<usize>,
    pub work: usize,
}

impl<'a> Machine<'a> {
    pub fn new(world: World<'a>, program: &'a Program<'a>) -> Machine<'a> {
        let mut machine = Machine {
            world,
            program,
            cells: IdVec::filled(program.locations.len(), None),
            occurrences: FxHashMap::default(),
            barriers: 0,
            choices: Vec::new(),
            branches: 0,
            events: Vec::new(),
            path: Vec::new(),
            next: program.function.entry(),
            exec_lost_at: None,
            work: program.locations.len(),
        };
        if world.threads == 1 || world.seed.is_multiple_of(2) {
            let dwords = program.function.subtarget.wave_size() as usize / 32;
            Location::EXEC[..dwords]
                .iter()
                .for_each(|&at| machine.cells[at] = Some(Cell::uniform(Word::new(u32::MAX))));
        }
        machine
    }

    /// Runs the next block, if there is one.
    pub fn step(&mut self) {
        let Some(block) = self.next else { return };
        self.path.push(block);
        let first_branch = self.branches;
        for operation in self.program.operations_of(block) {
            self.operation(operation);
            let is_undefined = |&dword: &Location| self.cell(dword).at(0).known != u32::MAX;
            if self.program.writes_exec && Location::EXEC.iter().any(is_undefined) {
                self.exec_lost_at.get_or_insert(self.events.len());
            }
        }
        let (code, choices) = (&self.program.blocks[block], &self.choices[first_branch..self.branches]);
        let exit = choices.iter().position(|&is_taken| is_taken).or(code.goes_on.then_some(choices.len()));
        self.next = exit.map(|exit| code.exits[exit]);
        self.work += 1;
    }

    fn per_thread(&self, word: impl FnMut(usize) -> Word) -> Cell {
        Cell((0..self.world.threads).map(word).collect())
    }

    fn fixed(&self, value: Value, is_vector: bool) -> Cell {
        let hash = Some(mix(self.world.seed, value.bits()));
        match self.world.graph.kind(value) {
            Kind::Constant(Constant::Word(bits)) => Cell::uniform(Word::new(bits)),
            Kind::Constant(_) if is_vector => self.per_thread(|thread| Word::from_hash(hash, thread as u64)),
            Kind::Constant(_) => Cell::uniform(Word::from_hash(hash, 0)),
            _ => Cell::uniform(Word::default()),
        }
    }

    fn cell(&self, location: Location) -> Cell {
        let info = self.program.locations[location];
        self.cells[location].clone().unwrap_or_else(|| self.fixed(info.on_entry, info.is_vector))
    }

    fn read(&self, source: &Source) -> Cell {
        let place = match source.origin {
            Origin::Fixed(value) => return self.fixed(value, false),
            Origin::Place(place) => place,
        };
        let mut cell = self.cell(place.location);
        if !place.half.is_empty() {
            // The half goes to the low bits, and the rest counts as defined.
            let shift = if place.half == View::HIGH { 16 } else { 0 };
            let half = |word: Word| Word { bits: word.bits >> shift & 0xffff, known: word.known >> shift | !0xffff };
            cell.0.iter_mut().for_each(|word| *word = half(*word));
        }
        cell
    }

    fn write(&mut self, target: Place, value: Cell, active: u64) {
        let is_vector = self.program.is_vector(target);
        let all = u64::MAX >> (64 - self.world.threads);
        if target.half.is_empty() && (!is_vector || active & all == all) {
            self.cells[target.location] = Some(if is_vector { value } else { Cell::uniform(value.at(0)) });
            return;
        }
        let (mask, shift) = match target.half {
            View::LOW => (0xffff, 0),
            View::HIGH => (!0xffff, 16),
            _ => (u32::MAX, 0),
        };
        let old = self.cell(target.location);
        let merged = |thread: usize| {
            let mask = if !is_vector || active >> thread & 1 != 0 { mask } else { 0 };
            let blend = |old: u32, new: u32| old & !mask | new << shift & mask;
            let (old, new) = (old.at(thread), value.at(thread));
            Word { bits: blend(old.bits, new.bits), known: blend(old.known, new.known) }
        };
        self.cells[target.location] = Some(if is_vector { self.per_thread(merged) } else { Cell::uniform(merged(0)) });
    }

    fn exec(&self) -> u64 {
        let [low, high] = Location::EXEC.map(|location| u64::from(self.cell(location).at(0).bits));
        high << 32 | low
    }

    fn operation(&mut self, operation: &Operation) {
        let (sources, targets) = (self.program.sources_of(operation), self.program.targets_of(operation));
        let inputs: Vec<Cell> = sources.iter().map(|source| self.read(source)).collect();
        self.work += (sources.len() + targets.len()) * self.world.threads;
        let active = if operation.threads == Threads::Wave { u64::MAX } else { self.exec() };
        let results = match operation.action {
            Action::Move => inputs,
            Action::Forget => vec![Cell::uniform(Word::default()); targets.len()],
            Action::Compute(opcode, commutation) => logic(opcode, &inputs)
                .unwrap_or_else(|| self.compute(operation, opcode.index() as u64, commutation, &inputs)),
            Action::Load(opcode) => self.compute(operation, mix(self.barriers, opcode.index() as u64), None, &inputs),
            Action::Effect(number) => self.effect(operation, number, inputs),
            Action::WriteLane { thread: chosen, .. } => {
                vec![self.per_thread(|thread| inputs[usize::from(thread == usize::from(chosen))].at(thread))]
            }
            Action::ReadLane { thread } => vec![Cell::uniform(inputs[0].at(thread.into()))],
        };
        let opcode = self.program.opcode_of(operation).filter(|&opcode| Logic::of(opcode).is_none());
        for (&target, mut result) in targets.iter().zip(results) {
            if let Some(opcode) = opcode.filter(|_| Location::EXEC.contains(&target.location)) {
                result = self.new_exec(opcode, target.location, result);
            }
            self.write(target, result, active);
        }
    }

    /// Keeps a made-up exec from doing what the real instruction never does.
    fn new_exec(&self, opcode: Opcode, dword: Location, made_up: Cell) -> Cell {
        let old = self.cell(dword).at(0);
        match opcode {
            // In tests it stands for any write of exec.
            Opcode::S_NOP => made_up,
            _ if opcode.is(GcnFlags::VALU) => Cell::uniform(Word::new(old.bits & made_up.at(0).bits)),
            _ => Cell::uniform(old),
        }
    }

    /// `None` if an input is undefined.
    fn hash(&self, operation: &Operation, inputs: &[Cell], commutation: Commutation, thread: usize) -> Option<u64> {
        let sources = self.program.sources_of(operation);
        let group = |range: std::ops::Range<usize>| {
            range.into_iter().try_fold(self.world.seed, |state, index| {
                let word = Some(inputs[index].at(thread)).filter(|word| word.known == u32::MAX)?;
                let is_own = usize::from(sources[index].lane) == thread / 32;
                let own_bit = u32::from(is_own) & word.bits >> (thread % 32);
                Some(mix(state, if sources[index].role == Role::OwnBit { own_bit } else { word.bits }.into()))
            })
        };
        let (left, right) = commutation.map_or((0, 0), |(left, right)| (left.into(), right.into()));
        let swappable = group(0..left)?.wrapping_add(group(left..left + right)?);
        Some(mix(swappable, group(left + right..inputs.len())?))
    }

    fn compute(&self, operation: &Operation, meaning: u64, commutation: Commutation, inputs: &[Cell]) -> Vec<Cell> {
        let threads = if operation.threads == Threads::Wave { 1 } else { self.world.threads };
        let hash = |thread| self.hash(operation, inputs, commutation, thread).map(|hash| mix(hash, meaning));
        let mut hashes: Vec<Option<u64>> = (0..threads).map(hash).collect();
        let (exec, mut mask_dwords) = (self.exec(), 0..);
        let active = (0..threads).filter(|thread| exec >> thread & 1 != 0);
        if operation.threads == Threads::Together {
            let shared = active.clone().try_fold(meaning, |state, thread| Some(mix(state, hashes[thread]?)));
            hashes = (0..threads).map(|thread| shared.map(|shared| mix(shared, thread as u64))).collect();
        }
        let result = |(output, &target): (usize, &Place)| {
            let word = |thread: usize| Word::from_hash(hashes[thread], output as u64);
            if self.program.is_vector(target) {
                return Cell((0..threads).map(word).collect());
            }
            if operation.threads != Threads::Each || threads == 1 {
                return Cell::uniform(word(0));
            }
            let dword = mask_dwords.next();
            let voters = active.clone().filter(|thread| Some(thread / 32) == dword);
            Cell::uniform(voters.fold(Word::new(0), |mask, thread| Word {
                bits: mask.bits | (word(thread).bits & 1) << (thread % 32),
                known: mask.known & !((!word(thread).known & 1) << (thread % 32)),
            }))
        };
        self.program.targets_of(operation).iter().enumerate().map(result).collect()
    }

    fn effect(&mut self, operation: &Operation, number: u32, inputs: Vec<Cell>) -> Vec<Cell> {
        let effect = &self.program.effects[number as usize];
        let count = self.occurrences.entry(effect.opcode.index() as u64).or_default();
        *count += 1;
        let occasion = mix(mix(self.world.seed, effect.opcode.index() as u64), *count);
        match effect.kind {
            EffectKind::Branch => {
                let is_taken = match effect.opcode {
                    Opcode::S_CBRANCH_EXECNZ => self.exec() != 0,
                    _ => self.hash(operation, &inputs, None, 0).unwrap_or(occasion) >> 40 & 1 != 0,
                };
                self.choices.extend((self.branches == self.choices.len()).then_some(is_taken));
                self.branches += 1;
            }
            EffectKind::Barrier => self.barriers += 1,
            EffectKind::Store | EffectKind::Export { .. } | EffectKind::Idle => {}
        }
        self.events.push(Event { effect: number, inputs, active: self.exec(), progress: self.path.len() });
        let result =
            |output| self.per_thread(|thread| Word::from_hash(Some(mix(occasion, output as u64)), thread as u64));
        (0..self.program.targets_of(operation).len()).map(result).collect()
    }
}

/// The real results of an operation on lane masks, with SCC last.
fn logic(opcode: Opcode, inputs: &[Cell]) -> Option<Vec<Cell>> {
    let (logic, width) = Logic::of(opcode).filter(|&(_, width)| inputs.len() == 2 * width)?;
    let dword = |index: usize| {
        let (left, right) = (inputs[index].at(0), inputs[width + index].at(0));
        let bits = match logic {
            Logic::And => left.bits & right.bits,
            Logic::Or => left.bits | right.bits,
            Logic::Xor => left.bits ^ right.bits,
            Logic::AndNot => left.bits & !right.bits,
        };
        Word { bits: bits & left.known & right.known, known: left.known & right.known }
    };
    let words: Vec<Word> = (0..width).map(dword).collect();
    let is_known = words.iter().all(|word| word.known == u32::MAX);
    let condition = if is_known { Word::new(words.iter().any(|word| word.bits != 0).into()) } else { Word::default() };
    Some(words.into_iter().chain([condition]).map(Cell::uniform).collect())
}

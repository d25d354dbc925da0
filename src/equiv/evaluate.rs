//! Adds a program's values to the graph, in one walk down the dominator tree.

use super::phis::place_phis;
use super::placement::{Exec, ExecWrite, Gaps};
use super::program::{Action, Location, Operation, Origin, Place, Program, Role, Source, Threads};
use super::skeleton::outgoing_inputs;
use super::value::{Graph, Kind, Run, Value, View};
use crate::analysis::Dominators;
use crate::mir::{BlockId, IdVec};
use smallvec::SmallVec;

/// What the proof needs to know of a block.
#[derive(Clone, Copy)]
pub struct BlockValues {
    pub memory_at_start: Value,
    pub memory_at_end: Value,
    pub exec_at_end: Exec,
}

pub struct Evaluation {
    /// The values of each effect's sources.
    pub effect_inputs: Vec<Run>,
    pub blocks: IdVec<BlockId, BlockValues>,
    pub exec_writes: IdVec<BlockId, Vec<ExecWrite>>,
}

/// One of the two functions, ready to be evaluated.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub program: &'a Program<'a>,
    pub dominators: &'a Dominators,
    pub ranks: &'a IdVec<BlockId, u32>,
    /// Whether threads may take different paths, in this function or in the other.
    pub diverges: bool,
}

struct Walk<'a> {
    subject: Subject<'a>,
    program: &'a Program<'a>,
    gaps: &'a Gaps,
    graph: &'a mut Graph,
    current: IdVec<Location, Value>,
    /// What to put back on the way up the tree.
    replaced: Vec<(Location, Value)>,
    phis: IdVec<BlockId, Vec<(Location, Value)>>,
    arrivals: IdVec<BlockId, usize>,
    /// The number of the next effect.
    effects_so_far: u32,
    rank: u32,
    inputs: Vec<Value>,
    found: Evaluation,
}

enum Step {
    Enter(BlockId),
    /// Undo the writes since there were this many.
    Leave(usize),
}

pub fn evaluate(subject: Subject, gaps: &Gaps, graph: &mut Graph) -> Evaluation {
    let (program, count) = (subject.program, subject.program.function.block_count());
    let unknown = Value::UNDEFINED;
    let found = Evaluation {
        effect_inputs: vec![Run::default(); program.effects.len()],
        blocks: IdVec::filled(
            count,
            BlockValues { memory_at_start: unknown, memory_at_end: unknown, exec_at_end: [unknown; 2] },
        ),
        exec_writes: IdVec::filled(count, Vec::new()),
    };
    let mut walk = Walk {
        subject,
        program,
        gaps,
        graph,
        current: program.locations.iter().map(|location| location.on_entry).collect(),
        replaced: Vec::new(),
        phis: IdVec::default(),
        arrivals: IdVec::filled(count, 0),
        effects_so_far: 0,
        rank: 0,
        inputs: Vec::new(),
        found,
    };
    walk.create_phis();
    walk.run();
    walk.found
}

impl Walk<'_> {
    fn create_phis(&mut self) {
        let placed = place_phis(self.program, self.subject.dominators, self.gaps);
        for block in placed.ids() {
            let is_entry = Some(block) == self.program.function.entry();
            let count = self.program.function.block(block).predecessors().len() + usize::from(is_entry);
            let mut create = |&location: &Location| {
                self.inputs.clear();
                self.inputs.resize(count, self.current[location]);
                let phi = self.graph.add(Kind::Phi, &self.inputs);
                self.graph.nodes[phi.node].depth = self.subject.ranks[block];
                (location, phi)
            };
            let phis = placed[block].iter().map(&mut create).collect();
            self.phis.push(phis);
        }
    }

    fn run(&mut self) {
        let dominators = self.subject.dominators;
        let mut order = IdVec::filled(self.phis.len(), 0);
        dominators.postorder().iter().enumerate().for_each(|(position, &block)| order[block] = position);
        let outgoing = outgoing_inputs(self.program);
        let mut steps: Vec<Step> = self.program.function.entry().map(Step::Enter).into_iter().collect();
        while let Some(step) = steps.pop() {
            let block = match step {
                Step::Enter(block) => block,
                Step::Leave(count) => {
                    self.replaced.drain(count..).rev().for_each(|(location, value)| self.current[location] = value);
                    continue;
                }
            };
            steps.push(Step::Leave(self.replaced.len()));
            self.block(block);
            for &(successor, input) in &outgoing[block] {
                self.arrivals[successor] += 1;
                for &(location, phi) in &self.phis[successor] {
                    let at = self.graph.nodes[phi.node].arguments.range().start + input;
                    self.graph.arguments[at] = self.current[location];
                }
            }
            // In reverse postorder, a block comes after all of its predecessors but for those that close a cycle.
            let mut children: SmallVec<[BlockId; 4]> = dominators.children(block).into();
            children.sort_unstable_by_key(|&child| order[child]);
            steps.extend(children.into_iter().map(Step::Enter));
        }
    }

    fn block(&mut self, block: BlockId) {
        let has_all_inputs = self.arrivals[block] == self.program.function.block(block).predecessors().len();
        for index in 0..self.phis[block].len() {
            let (location, phi) = self.phis[block][index];
            let inputs = self.graph.arguments_of(phi);
            let is_needless = has_all_inputs && inputs.iter().all(|&input| input == inputs[0]);
            self.set(location, if is_needless { inputs[0] } else { phi });
        }
        self.rank = self.subject.ranks[block];
        self.effects_so_far = self.program.blocks[block].effects.range().start as u32;
        let memory_at_start = self.current[Location::MEMORY];
        for index in self.program.blocks[block].operations.range() {
            let before = self.exec();
            self.operation(&self.program.operations[index], self.gaps.contains(index));
            if self.exec() != before {
                let write = ExecWrite { operation: index, before, after: self.exec() };
                self.found.exec_writes[block].push(write);
            }
        }
        if self.program.writes_memory(block) {
            let memory = self.graph.add(Kind::Memory, &[]);
            self.graph.nodes[memory.node].depth = self.rank;
            self.set(Location::MEMORY, memory);
        }
        let (memory_at_end, exec_at_end) = (self.current[Location::MEMORY], self.exec());
        self.found.blocks[block] = BlockValues { memory_at_start, memory_at_end, exec_at_end };
    }

    fn exec(&self) -> Exec {
        Location::EXEC.map(|location| self.current[location])
    }

    fn is_whole_wave(&self) -> bool {
        self.subject.diverges && self.graph.is_whole_wave(self.exec(), self.program.function.subtarget.is_wave32())
    }

    fn set(&mut self, location: Location, value: Value) {
        self.replaced.push((location, std::mem::replace(&mut self.current[location], value)));
    }

    fn operation(&mut self, operation: &Operation, is_in_gap: bool) {
        let mut inputs = std::mem::take(&mut self.inputs);
        inputs.clear();
        inputs.extend(self.program.sources_of(operation).iter().map(|source| self.read(operation, source)));
        let is_ordinary = operation.threads != Threads::Wave && !self.is_whole_wave();
        let (exec, result) = (self.exec(), self.result(operation, &inputs));
        for (output, &target) in self.program.targets_of(operation).iter().enumerate() {
            let is_vector = self.program.is_vector(target);
            let mut value = match result {
                None if is_ordinary && !inputs[output].is_one_thread() => inputs[output].with(View::THINNED),
                None => inputs[output],
                Some(result) if matches!(operation.action, Action::Forget | Action::ReadLane { .. }) => result,
                Some(result) => Value { output: output as u16, ..result },
            };
            if operation.threads == Threads::Each && !is_vector && self.subject.diverges && !value.is_undefined() {
                value = self.add(operation, Kind::Ballot { is_in_gap }, &[exec[0], exec[1], value]);
            }
            self.write(target, value, (is_in_gap && is_ordinary && is_vector).then_some(exec));
        }
        self.inputs = inputs;
    }

    /// `None` for a move.
    fn result(&mut self, operation: &Operation, inputs: &[Value]) -> Option<Value> {
        Some(match operation.action {
            Action::Move => return None,
            Action::Forget => Value::UNDEFINED,
            Action::Compute(opcode, commutation) => self.add(operation, Kind::Apply(opcode, commutation), inputs),
            Action::Load(opcode) => {
                let load = self.add(operation, Kind::Load(opcode, self.effects_so_far), inputs);
                let block = self.program.inst(operation.inst).block();
                let follows_effect = self.effects_so_far as usize > self.program.blocks[block].effects.range().start;
                let memory = self.graph.nodes[self.current[Location::MEMORY].node].depth;
                let depth = &mut self.graph.nodes[load.node].depth;
                *depth = if follows_effect { self.rank } else { memory.max(*depth) };
                load
            }
            Action::Effect(number) => {
                self.found.effect_inputs[number as usize] = self.graph.store(inputs);
                self.effects_so_far = number + 1;
                let effect = self.add(operation, Kind::Effect(number), &[]);
                self.graph.nodes[effect.node].depth = self.rank;
                effect
            }
            Action::WriteLane { thread, is_spill } => self.add(operation, Kind::Lane { thread, is_spill }, inputs),
            Action::ReadLane { .. } if inputs[0].is_one_thread() => inputs[0],
            Action::ReadLane { thread } => self.past_lane_writes(Value { thread, ..inputs[0] }),
        })
    }

    /// What was put in the lane, if that is plain to see. The placement rules must know a saved exec when it comes back.
    fn past_lane_writes(&self, mut value: Value) -> Value {
        while let (Kind::Lane { thread, .. }, &[vector, scalar]) =
            (self.graph.kind(value), self.graph.arguments_of(value))
            && !value.view.contains(View::THINNED)
        {
            if thread == value.thread {
                return scalar.with(value.half());
            }
            value = value.passed_to(vector);
        }
        value
    }

    fn add(&mut self, operation: &Operation, kind: Kind, arguments: &[Value]) -> Value {
        let (value, is_whole_wave) = (self.graph.add(kind, arguments), self.is_whole_wave());
        let node = &mut self.graph.nodes[value.node];
        (node.inst, node.is_whole_wave) = (Some(operation.inst), is_whole_wave);
        value
    }

    fn read(&mut self, operation: &Operation, source: &Source) -> Value {
        let is_effect = matches!(operation.action, Action::Effect(_));
        let (mut value, half, is_vector) = match source.origin {
            Origin::Place(place) => (self.current[place.location], place.half, self.program.is_vector(place)),
            Origin::Fixed(value) if operation.action == Action::Move => (value, View::empty(), false),
            Origin::Fixed(value) => return value,
        };
        if is_vector && (operation.threads != Threads::Wave || is_effect) {
            value = self.for_active_threads(value);
            if operation.action != Action::Move && self.is_whole_wave() {
                value = value.with(View::ALL_THREADS);
            }
        } else if source.role == Role::OwnBit {
            value = value.with(View::OWN_BIT);
        }
        let is_sampled = !is_vector && operation.threads != Threads::Wave && !is_effect && self.subject.diverges;
        if is_sampled && !value.is_undefined() {
            value = self.add(operation, Kind::Sample, &[value]);
        }
        value.with(half)
    }

    /// Looks past the writes in gaps that every active thread took part in.
    fn for_active_threads(&self, mut value: Value) -> Value {
        while let (Kind::Select, &[low, high, active, _]) = (self.graph.kind(value), self.graph.arguments_of(value))
            && (self.graph.is_within(self.exec(), [low, high]) || self.is_whole_wave())
        {
            value = value.passed_to(active);
        }
        value
    }

    /// Looks past the writes in gaps that no thread outside of `exec` took part in.
    fn for_other_threads(&self, mut value: Value, exec: Exec) -> Value {
        while let (Kind::Select, &[low, high, _, others]) = (self.graph.kind(value), self.graph.arguments_of(value))
            && self.graph.is_within([low, high], exec)
        {
            value = value.passed_to(others);
        }
        value
    }

    /// With `only_for`, the other threads keep what they had.
    fn write(&mut self, target: Place, mut value: Value, only_for: Option<Exec>) {
        let previous = self.current[target.location];
        if !target.half.is_empty() {
            let half = if value.half().is_empty() { value.with(View::LOW) } else { value };
            let halves = match target.half {
                View::LOW => [half, previous.with(View::HIGH)],
                _ => [previous.with(View::LOW), half],
            };
            value = self.graph.add(Kind::Halves, &halves);
        } else if !value.half().is_empty() {
            value = self.graph.add(Kind::Halves, &[value, Value::UNDEFINED]);
        }
        if let Some(exec @ [low, high]) = only_for {
            let others = self.for_other_threads(previous, exec);
            if !(value.is_undefined() && others.is_undefined()) {
                value = self.graph.add(Kind::Select, &[low, high, value, others]);
            }
        }
        self.set(target.location, value);
    }
}

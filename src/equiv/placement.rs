//! Finds the vector writes that some threads skip although the CFG shows no way round them.
//!
//! In structured code a thread is switched off at the end of a block, follows an edge and is switched on again at the
//! start of the target, so the paths of the CFG cover it. Only code in a *gap*, between such a switch and the edge or
//! between two switches in one block, is passed over unseen. Where exec changes in another way, all code is a gap.

use super::program::{Logic, Operation, Program, Threads};
use super::value::{Graph, Kind, Value};
use crate::mir::{BlockId, IdVec};
use crate::target::{GcnFlags, Opcode};
use fixedbitset::FixedBitSet;

/// The two dwords of exec. The high one is zero in wave32.
pub type Exec = [Value; 2];

/// How many operations on lane masks are looked through to show that one mask lies within another.
const REASONING_DEPTH: u32 = 4;

/// The operations whose vector writes leave the inactive threads as they were.
#[derive(Clone, Default)]
pub struct Gaps(FixedBitSet);

impl Gaps {
    pub fn everywhere(program: &Program) -> Gaps {
        let mut all = FixedBitSet::with_capacity(program.operations.len());
        all.insert_range(..);
        Gaps(all)
    }

    pub fn contains(&self, operation: usize) -> bool {
        self.0.contains(operation)
    }

    pub fn holds_vector_code(&self, program: &Program) -> bool {
        self.0.ones().any(|index| program.operations[index].threads != Threads::Wave)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ExecWrite {
    pub operation: usize,
    pub before: Exec,
    pub after: Exec,
}

impl Graph {
    pub fn is_whole_wave(&self, exec: Exec, is_wave32: bool) -> bool {
        exec[..if is_wave32 { 1 } else { 2 }].iter().all(|&half| self.word(half) == Some(u32::MAX))
    }

    /// Whether every thread of `inner` is known to be in `outer`.
    pub fn is_within(&self, inner: Exec, outer: Exec) -> bool {
        (0..2).all(|dword| self.is_subset(inner[dword], outer[dword], REASONING_DEPTH))
    }

    fn is_subset(&self, inner: Value, outer: Value, depth: u32) -> bool {
        let plain = |value: Value| (value.node, value.output, value.thread, value.half());
        if plain(inner) == plain(outer) || self.word(inner) == Some(0) || self.word(outer) == Some(u32::MAX) {
            return true;
        }
        if let Some((Logic::Or, parts)) = self.logic(outer).filter(|_| depth > 0)
            && parts.iter().any(|&part| self.is_subset(inner, part, depth - 1))
        {
            return true;
        }
        if let (Kind::Ballot { .. }, Some(&exec)) = (self.kind(inner), self.arguments_of(inner).first()) {
            return depth > 0 && self.is_subset(exec, outer, depth - 1);
        }
        let Some((logic, [left, right])) = self.logic(inner).filter(|_| depth > 0) else { return false };
        let holds = |part| self.is_subset(part, outer, depth - 1);
        match logic {
            Logic::And => holds(left) || holds(right),
            Logic::AndNot => holds(left),
            Logic::Or | Logic::Xor => holds(left) && holds(right),
        }
    }

    fn logic(&self, value: Value) -> Option<(Logic, [Value; 2])> {
        let Kind::Apply(opcode, _) = self.kind(value) else { return None };
        let ((logic, width), dword) = (Logic::of(opcode)?, usize::from(value.output));
        let arguments = self.arguments_of(value);
        (dword < width && arguments.len() == 2 * width).then(|| (logic, [arguments[dword], arguments[width + dword]]))
    }
}

fn only_switches_off(opcode: Opcode) -> bool {
    use Opcode as O;
    let is_kill = matches!(opcode, O::SI_KILL_I1_TERMINATOR | O::SI_KILL_F32_COND_IMM_TERMINATOR | O::SI_DEMOTE_I1);
    is_kill || matches!(opcode, O::SI_IF | O::SI_LOOP) || opcode.is(GcnFlags::VALU)
}

/// What the exec writes of one block come to.
#[derive(Clone, Copy, Default)]
struct Summary {
    /// Whether it switches on threads that were off when it began.
    wakes: bool,
    /// The operation since which some threads are off until the block ends.
    asleep_since: Option<usize>,
}

struct Survey<'a> {
    program: &'a Program<'a>,
    graph: &'a Graph,
    gaps: FixedBitSet,
}

impl Survey<'_> {
    fn block(&mut self, block: BlockId, writes: &[ExecWrite]) -> Summary {
        let is_whole = |exec| self.graph.is_whole_wave(exec, self.program.function.subtarget.is_wave32());
        let mut summary = Summary::default();
        let Some(first) = writes.first() else { return summary };
        // Every thread that has run in this block so far, and those that run now, apart from whole-wave code.
        let (mut widest, mut current, mut first_off) = (first.before, first.before, None);
        for (position, write) in writes.iter().enumerate() {
            let is_interlude = is_whole(write.after) && position + 1 < writes.len();
            if is_interlude || write.after == current {
                continue;
            }
            let opcode = self.program.opcode_of(&self.program.operations[write.operation]);
            let logic = self.graph.logic(write.after[0]).map(|logic| logic.0);
            let mut leaves_some_off = logic == Some(Logic::Xor) || opcode == Some(Opcode::SI_ELSE);
            if opcode.is_some_and(only_switches_off) || self.graph.is_within(write.after, current) {
                leaves_some_off = true;
            } else if let Some(start) = first_off.filter(|_| self.graph.is_within(write.after, widest)) {
                self.gaps.insert_range(start..write.operation);
                summary.asleep_since = None;
            } else {
                self.gaps.insert_range(self.program.blocks[block].operations.range().start..write.operation);
                (widest, first_off) = (write.after, None);
                summary = Summary { wakes: true, asleep_since: None };
            }
            if leaves_some_off {
                first_off.get_or_insert(write.operation);
                summary.asleep_since.get_or_insert(write.operation);
            }
            current = write.after;
        }
        summary
    }

    /// Whether threads that are switched off arrive along an edge. Their last block's tail is then a gap.
    fn receives_sleepers(&mut self, block: BlockId, summaries: &IdVec<BlockId, Summary>) -> bool {
        let function = self.program.function;
        let is_scalar = |operation: &Operation| operation.threads == Threads::Wave;
        let mut receives = Some(block) == function.entry();
        for &from in function.block(block).predecessors() {
            let step_back = |&from: &BlockId| match function.block(from).predecessors() {
                &[only] if only != block && self.program.operations_of(from).iter().all(is_scalar) => Some(only),
                _ => None,
            };
            let mut chain = std::iter::successors(Some(from), step_back).take(function.block_count());
            if let Some((from, since)) = chain.find_map(|from| Some((from, summaries[from].asleep_since?))) {
                self.gaps.insert_range(since + 1..self.program.blocks[from].operations.range().end);
                receives = true;
            }
        }
        receives
    }
}

/// The gaps of a function, given its exec writes in each block. `None` if it is not structured.
pub fn find_gaps(program: &Program, graph: &Graph, writes: &IdVec<BlockId, Vec<ExecWrite>>) -> Option<Gaps> {
    let mut survey = Survey { program, graph, gaps: FixedBitSet::with_capacity(program.operations.len()) };
    let summaries: IdVec<BlockId, Summary> = writes.ids().map(|block| survey.block(block, &writes[block])).collect();
    let mut waking = summaries.ids().filter(|&block| summaries[block].wakes);
    waking.all(|block| survey.receives_sleepers(block, &summaries)).then_some(Gaps(survey.gaps))
}

//! A function reduced to what it means: operations that read and write dwords.

use super::value::{Commutation, Run, Value, View};
use crate::mir::{BlockId, Function, IdVec, Inst, InstId};
use crate::target::Opcode;
use smallvec::SmallVec;

crate::dense_id! {
    /// A dword of a register or of a spill slot.
    pub Location, "location"
}

impl Location {
    /// Takes the writes that change nothing, as to `$sgpr_null`.
    pub const DISCARD: Location = Location::new(0);
    pub const MEMORY: Location = Location::new(1);
    pub const EXEC: [Location; 2] = [Location::new(2), Location::new(3)];
    /// For an instruction that becomes several operations.
    pub const SCRATCH: [Location; 2] = [Location::new(4), Location::new(5)];
}

#[derive(Clone, Copy, Debug)]
pub struct LocationInfo {
    /// Whether each thread has its own.
    pub is_vector: bool,
    pub on_entry: Value,
}

/// A location, or one half of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub location: Location,
    pub half: View,
}

impl From<Location> for Place {
    fn from(location: Location) -> Place {
        Place { location, half: View::empty() }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Origin {
    Place(Place),
    /// A constant, or undefined.
    Fixed(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Data,
    /// A lane mask, of which each active thread reads its own bit.
    OwnBit,
    /// Which register an operand names, and not what that holds.
    Name,
}

#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub origin: Origin,
    pub role: Role,
    /// The operand that it is part of, if the instruction spells it out.
    pub operand: Option<u16>,
    /// Which dword of that operand.
    pub lane: u8,
}

/// A bitwise scalar operation, as lane masks are made with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Xor,
    AndNot,
}

impl Logic {
    /// The operation and its width in dwords.
    pub fn of(opcode: Opcode) -> Option<(Logic, usize)> {
        Some(match opcode {
            Opcode::S_AND_B32 => (Logic::And, 1),
            Opcode::S_AND_B64 => (Logic::And, 2),
            Opcode::S_OR_B32 => (Logic::Or, 1),
            Opcode::S_OR_B64 => (Logic::Or, 2),
            Opcode::S_XOR_B32 => (Logic::Xor, 1),
            Opcode::S_XOR_B64 => (Logic::Xor, 2),
            Opcode::S_ANDN2_B32 => (Logic::AndNot, 1),
            Opcode::S_ANDN2_B64 => (Logic::AndNot, 2),
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Each source goes to its target, all at once.
    Move,
    /// The targets become undefined.
    Forget,
    /// The targets depend on the sources alone.
    Compute(Opcode, Commutation),
    /// The targets depend on the sources and on memory.
    Load(Opcode),
    /// The effect with this number.
    Effect(u32),
    /// The sources are a vector and a scalar.
    WriteLane {
        thread: u8,
        is_spill: bool,
    },
    ReadLane {
        thread: u8,
    },
}

/// Which threads an operation runs for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threads {
    /// It runs once, or it writes inactive threads too.
    Wave,
    /// Each active thread, on its own.
    Each,
    /// The active threads, which see each other's sources.
    Together,
}

#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub inst: InstId,
    pub action: Action,
    pub threads: Threads,
    pub sources: Run,
    pub targets: Run,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EffectKind {
    /// A store that is neither volatile nor atomic. It may pass accesses that it does not overlap.
    Store,
    /// It may read and change any memory, so nothing passes it.
    Barrier,
    /// It hands values to the graphics pipeline, which keeps positions apart from the rest.
    Export { is_position: bool },
    /// It has no result and no known effect, as `V_NOP`. It stays in its block and reads its operands, in any order.
    Idle,
    /// It decides whether to take an exit of its block.
    Branch,
}

impl EffectKind {
    pub fn may_write_memory(self) -> bool {
        !matches!(self, EffectKind::Idle | EffectKind::Branch)
    }
}

/// Something that can be seen from outside the function, and so must happen in both.
#[derive(Clone, Copy, Debug)]
pub struct Effect {
    pub inst: InstId,
    pub opcode: Opcode,
    pub kind: EffectKind,
    pub sources: Run,
    /// A hash of its opcode, constant operands and address, which tells it from its neighbours.
    pub key: u64,
}

#[derive(Clone, Debug, Default)]
pub struct BlockCode {
    pub operations: Run,
    pub effects: Run,
    /// The target of each branch effect in turn, then where control goes if none is taken, then any other successor.
    pub exits: SmallVec<[BlockId; 2]>,
    /// Whether there is an exit for when no branch is taken.
    pub goes_on: bool,
}

pub struct Program<'a> {
    pub function: &'a Function,
    pub locations: IdVec<Location, LocationInfo>,
    pub blocks: IdVec<BlockId, BlockCode>,
    pub operations: Vec<Operation>,
    pub effects: Vec<Effect>,
    pub sources: Vec<Source>,
    pub targets: Vec<Place>,
    pub writes_exec: bool,
}

impl<'a> Program<'a> {
    pub fn operations_of(&self, block: BlockId) -> &[Operation] {
        &self.operations[self.blocks[block].operations.range()]
    }

    pub fn effects_of(&self, block: BlockId) -> &[Effect] {
        &self.effects[self.blocks[block].effects.range()]
    }

    pub fn sources_of(&self, operation: &Operation) -> &[Source] {
        &self.sources[operation.sources.range()]
    }

    pub fn targets_of(&self, operation: &Operation) -> &[Place] {
        &self.targets[operation.targets.range()]
    }

    pub fn is_vector(&self, place: Place) -> bool {
        self.locations[place.location].is_vector
    }

    pub fn writes_memory(&self, block: BlockId) -> bool {
        self.effects_of(block).iter().any(|effect| effect.kind.may_write_memory())
    }

    pub fn inst(&self, inst: InstId) -> Inst<'a> {
        self.function.inst(inst)
    }

    /// The opcode that an operation stands for, unless it only moves values.
    pub fn opcode_of(&self, operation: &Operation) -> Option<Opcode> {
        match operation.action {
            Action::Compute(opcode, _) | Action::Load(opcode) => Some(opcode),
            Action::Effect(number) => Some(self.effects[number as usize].opcode),
            _ => None,
        }
    }
}

//! The graph that holds the values of both functions, one dword at a time.

use crate::mir::{IdVec, InstId};
use crate::target::Opcode;
use rustc_hash::FxHashMap;

crate::dense_id! {
    pub NodeId, "node"
}

bitflags::bitflags! {
    /// How a dword is looked at, and what it has been through.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct View: u8 {
        const LOW = 1;
        const HIGH = 1 << 1;
        const HALF = Self::LOW.bits() | Self::HIGH.bits();
        /// An ordinary vector move has carried it, which leaves the inactive threads behind.
        const THINNED = 1 << 2;
        /// Its reader sees inactive threads too.
        const ALL_THREADS = 1 << 3;
        /// It is a lane mask, of which each active thread reads its own bit.
        const OWN_BIT = 1 << 4;
    }
}

/// One result of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub node: NodeId,
    pub output: u16,
    /// The one thread that is read, or [`Value::EVERY_THREAD`].
    pub thread: u8,
    pub view: View,
}

impl Value {
    pub const EVERY_THREAD: u8 = u8::MAX;
    pub const UNDEFINED: Value = Value::of(NodeId::new(0));

    pub const fn of(node: NodeId) -> Value {
        Value { node, output: 0, thread: Value::EVERY_THREAD, view: View::empty() }
    }

    pub fn is_undefined(self) -> bool {
        self.node == Value::UNDEFINED.node
    }

    pub fn is_one_thread(self) -> bool {
        self.thread != Value::EVERY_THREAD
    }

    pub fn half(self) -> View {
        self.view & View::HALF
    }

    pub fn with(self, view: View) -> Value {
        Value { view: self.view | view, ..self }
    }

    /// `inner`, which this value stands for, looked at in the same way.
    pub fn passed_to(self, inner: Value) -> Value {
        if inner.is_one_thread() {
            return inner.with(self.half());
        }
        Value { thread: self.thread, ..inner.with(self.view - View::OWN_BIT) }
    }

    pub fn bits(self) -> u64 {
        let way = u64::from(self.output) << 16 | u64::from(self.thread) << 8 | u64::from(self.view.bits());
        way << 32 | self.node.index() as u64
    }
}

/// A value that is the same throughout both functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// The contents of a register.
    Word(u32),
    /// An operand, which its instruction reads in its own way.
    Immediate(i64),
    /// A numbered text, and an offset from the address that it names.
    Symbol(u32, i64),
    /// A stack object that is not just for spills, by its position among such objects.
    Object { position: u32, size: u64 },
    /// What the register with this first unit, or else memory, holds on entry.
    Entry(u16),
}

/// How many arguments each of two leading operands has, if the operands can trade places.
pub type Commutation = Option<(u8, u8)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Undefined,
    Constant(Constant),
    /// An argument for each predecessor of its block.
    Phi,
    Apply(Opcode, Commutation),
    /// It comes after this many of its function's effects.
    Load(Opcode, u32),
    /// The effect with this number.
    Effect(u32),
    /// Memory at the end of a block that writes it.
    Memory,
    /// `[low, high]`.
    Halves,
    /// `[vector, scalar]`: the vector, with the scalar in one thread.
    Lane {
        thread: u8,
        is_spill: bool,
    },
    /// `[exec low, exec high, for the active threads, for the others]`.
    Select,
    /// `[exec low, exec high, bits]`: a lane mask with zeros for the inactive threads.
    Ballot {
        is_in_gap: bool,
    },
    /// `[scalar]`, as each thread saw it when it last ran the instruction.
    Sample,
}

/// A piece of a vector that many share.
#[derive(Clone, Copy, Debug, Default)]
pub struct Run {
    start: u32,
    end: u32,
}

impl Run {
    pub fn new(start: usize, end: usize) -> Run {
        Run { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub kind: Kind,
    pub arguments: Run,
    /// The rank of the last block whose phis or effects it depends on; 0 for none.
    pub depth: u32,
    pub inst: Option<InstId>,
    /// Whether it was computed with every thread active.
    pub is_whole_wave: bool,
}

pub struct Graph {
    pub nodes: IdVec<NodeId, Node>,
    pub arguments: Vec<Value>,
    constants: FxHashMap<Constant, Value>,
    texts: FxHashMap<Box<str>, u32>,
}

impl Graph {
    pub fn new() -> Graph {
        let mut graph = Graph {
            nodes: IdVec::default(),
            arguments: Vec::new(),
            constants: FxHashMap::default(),
            texts: FxHashMap::default(),
        };
        graph.add(Kind::Undefined, &[]);
        graph
    }

    pub fn add(&mut self, kind: Kind, arguments: &[Value]) -> Value {
        let depth = arguments.iter().map(|argument| self.nodes[argument.node].depth).max().unwrap_or(0);
        let arguments = self.store(arguments);
        Value::of(self.nodes.push(Node { kind, arguments, depth, inst: None, is_whole_wave: false }))
    }

    pub fn store(&mut self, values: &[Value]) -> Run {
        self.arguments.extend_from_slice(values);
        Run::new(self.arguments.len() - values.len(), self.arguments.len())
    }

    pub fn constant(&mut self, constant: Constant) -> Value {
        if let Some(&value) = self.constants.get(&constant) {
            return value;
        }
        let value = self.add(Kind::Constant(constant), &[]);
        self.constants.insert(constant, value);
        value
    }

    pub fn symbol(&mut self, text: &str, offset: i64) -> Value {
        let number = self.texts.get(text).copied().unwrap_or(self.texts.len() as u32);
        if number as usize == self.texts.len() {
            self.texts.insert(text.into(), number);
        }
        self.constant(Constant::Symbol(number, offset))
    }

    pub fn kind(&self, value: Value) -> Kind {
        self.nodes[value.node].kind
    }

    pub fn arguments_of(&self, value: Value) -> &[Value] {
        &self.arguments[self.nodes[value.node].arguments.range()]
    }

    /// The bits that a constant word shows through its view.
    pub fn word(&self, value: Value) -> Option<u32> {
        let Kind::Constant(Constant::Word(bits)) = self.kind(value) else { return None };
        Some(match value.half() {
            View::LOW => bits & 0xffff,
            View::HIGH => bits >> 16,
            _ => bits,
        })
    }
}

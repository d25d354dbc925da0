//! Is a function well formed? Passes rely on the answer, and so need not check operand counts and kinds themselves.
//!
//! One walk visits each instruction. It reports the first mistake in the form of each, and every mistake in liveness.

mod blocks;
mod call_frames;
mod convergence;
mod debug_numbers;
mod gcn;
mod generic;
mod intervals;
mod operands;
mod physical;
mod pseudos;
mod virtuals;

pub use intervals::live_intervals;
pub use virtuals::missing_undef_flags;

use crate::diagnostic::Diagnostic;
use crate::mir::{BlockId, Function, Inst, InstFlags, Mention, Operand, Properties, RegFlags, RegOperand};
use crate::target::{Opcode, Property};
use physical::PhysicalFlow;
use virtuals::VirtualFlow;

/// More than this are likely to be one mistake repeated.
const MAX_MISTAKES: usize = 50;

/// The function's independent mistakes, in the order of the input.
pub fn function(function: &Function) -> Vec<Diagnostic> {
    // What GlobalISel gave up on is left half done.
    if function.header.has(Properties::FAILED_ISEL) { Vec::new() } else { even_if_abandoned(function) }
}

/// The same, with no excuse for `failedISel`. Passes rely on what is checked.
pub fn even_if_abandoned(function: &Function) -> Vec<Diagnostic> {
    let mut walk = Walk {
        function,
        physical: PhysicalFlow::new(function),
        virtuals: VirtualFlow::new(function),
        changes: Vec::new(),
        masks: Vec::new(),
        has_call_frames: false,
        has_convergence_tokens: false,
        mistakes: Mistakes::default(),
    };
    function.blocks().for_each(|block| walk.visit_block(block));
    walk.finish()
}

type Checked = Result<(), Box<Diagnostic>>;

#[cold]
fn about_inst(inst: Inst, message: impl Into<String>) -> Box<Diagnostic> {
    Box::new(Diagnostic::at(inst.span(), message))
}

#[cold]
fn about_operand(inst: Inst, index: usize, message: impl Into<String>) -> Box<Diagnostic> {
    Box::new(Diagnostic::at(inst.operand_span(index), message))
}

/// Returns a mistake unless the condition holds. The place is `inst`, or `inst[index]` for one of its operands.
macro_rules! require {
    ($condition:expr, $inst:ident[$index:expr], $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::verify::about_operand($inst, $index, format!($($message)+)));
        }
    };
    ($condition:expr, $inst:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::verify::about_inst($inst, format!($($message)+)));
        }
    };
}
use require;

#[derive(Default)]
struct Mistakes(Vec<Diagnostic>);

impl Mistakes {
    fn is_full(&self) -> bool {
        self.0.len() >= MAX_MISTAKES
    }

    #[cold]
    fn add(&mut self, mistake: Diagnostic) {
        if !self.is_full() {
            self.0.push(mistake);
        }
    }

    #[inline]
    fn note(&mut self, checked: Checked) {
        if let Err(mistake) = checked {
            self.add(*mistake);
        }
    }
}

fn ends_value(operand: RegOperand) -> bool {
    operand.is_dead() || operand.is_kill() && operand.reads()
}

struct Walk<'a> {
    function: &'a Function,
    physical: PhysicalFlow<'a>,
    virtuals: VirtualFlow<'a>,
    /// The kills and defs of the bundle so far, and its register masks.
    changes: Vec<Mention>,
    masks: Vec<Operand>,
    has_call_frames: bool,
    has_convergence_tokens: bool,
    mistakes: Mistakes,
}

impl Walk<'_> {
    fn visit_block(&mut self, block: BlockId) {
        let tracks_liveness = self.function.header.has(Properties::TRACKS_LIVENESS);
        let mut order = blocks::Order::default();
        self.physical.enter(block);
        for inst in self.function.insts(block) {
            if !inst.is_inside_bundle() {
                self.mistakes.note(order.admit(inst));
            }
            let form = self.check_form(inst);
            self.mistakes.note(form);
            if tracks_liveness && !inst.is_debug() {
                self.follow_reads(inst);
            }
            if !inst.flags().contains(InstFlags::BUNDLED_WITH_NEXT) {
                self.apply_changes(block);
            }
            if self.mistakes.is_full() {
                return;
            }
        }
        self.physical.leave(block);
        self.mistakes.note(blocks::check_edges(self.function, block));
        self.mistakes.note(blocks::check_live_ins(self.function, block));
    }

    #[inline]
    fn check_form(&mut self, inst: Inst) -> Checked {
        let opcode = inst.opcode();
        operands::check(inst)?;
        if opcode.is_target_specific() {
            self.has_call_frames |= opcode == Opcode::ADJCALLSTACKUP || opcode == Opcode::ADJCALLSTACKDOWN;
            return gcn::check(inst);
        }
        self.has_convergence_tokens |= convergence::makes_token(inst);
        pseudos::check(inst)?;
        if opcode.has(Property::PRE_ISEL) { generic::check(inst) } else { Ok(()) }
    }

    /// Checks what the instruction reads, and sets aside what it ends and writes.
    #[inline]
    fn follow_reads(&mut self, inst: Inst) {
        for (index, &operand) in inst.operands().iter().enumerate() {
            let operand = match operand {
                Operand::Reg(operand) => operand,
                Operand::Mask(_) | Operand::CustomMask(_) => {
                    self.masks.push(operand);
                    continue;
                }
                _ => continue,
            };
            if operand.reads() {
                if let Some(reg) = operand.reg.virt() {
                    self.mistakes.note(self.virtuals.read(inst, index, reg));
                } else if let Some(reg) = operand.reg.phys() {
                    self.mistakes.note(self.physical.read(inst, index, reg));
                }
            }
            if operand.has(RegFlags::DEF | RegFlags::KILL) {
                self.changes.push(Mention { inst: inst.id, index, operand });
            }
        }
    }

    /// All of a bundle's reads come before its kills, and those before its writes.
    #[inline]
    fn apply_changes(&mut self, block: BlockId) {
        for ending in self.changes.iter().filter(|change| ends_value(change.operand)) {
            if let Some(reg) = ending.operand.reg.virt() {
                self.virtuals.end(block, reg, ending.operand.is_kill().then_some(ending.inst));
            } else if let Some(reg) = ending.operand.reg.phys() {
                self.physical.end(reg);
            }
        }
        while let Some(mask) = self.masks.pop() {
            self.physical.call(mask);
        }
        for def in self.changes.iter().filter(|change| change.operand.is_def()) {
            if let Some(reg) = def.operand.reg.virt() {
                self.mistakes.note(self.virtuals.write(block, reg, def));
            } else if let Some(reg) = def.operand.reg.phys().filter(|_| !def.operand.is_dead()) {
                self.physical.write(reg);
            }
        }
        self.changes.clear();
    }

    fn finish(mut self) -> Vec<Diagnostic> {
        // These follow edges and read operands, so after other mistakes they would only mislead.
        if self.mistakes.0.is_empty() {
            self.virtuals.check_paths(&mut self.mistakes);
            self.physical.check_edges(&mut self.mistakes);
            if self.has_call_frames {
                self.mistakes.note(call_frames::check(self.function));
            }
            if self.has_convergence_tokens {
                convergence::check(self.function, &mut self.mistakes);
            }
            if self.function.ir().has_debug_info {
                self.mistakes.note(debug_numbers::check(self.function));
            }
        }
        self.mistakes.0.sort_by_key(|mistake| mistake.span);
        self.mistakes.0
    }
}

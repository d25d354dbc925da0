//! Turns a function into a [`Program`]. Forms that mean the same, such as a copy and its expansion, come out the same.

mod general;
mod indexed;
mod moves;
mod places;
mod pseudos;

use super::program::{Action, EffectKind, Location, Operation, Origin, Place, Program, Role, Source, Threads};
use super::value::{Constant, Graph, Run, Value, View};
use crate::analysis::{MaskReading, clobbered_units};
use crate::diagnostic::Span;
use crate::mir::{BlockId, Function, IdVec, Inst, InstId, OPPOSITE_BRANCHES, Operand, RegOperand};
use crate::target::{Opcode, PhysReg};
use places::{Names, Places};
use rustc_hash::FxHashMap;

/// A construct that has no meaning here.
pub struct Unsupported {
    pub span: Span,
    pub reason: &'static str,
}

struct Lowering<'a, 'g> {
    function: &'a Function,
    graph: &'g mut Graph,
    program: Program<'a>,
    names: Names,
    /// What a return hands back besides its operands.
    restored: &'g [PhysReg],
    /// Where the sources and targets of the operation under way begin.
    open: (usize, usize),
    /// The operations that stand for register masks, with their calls' results. Their targets are known once every register has been seen.
    clobbers: Vec<(usize, Operand, Run)>,
    /// Where each PHI's value waits while control passes along the edge.
    phi_places: FxHashMap<InstId, Places>,
    /// For each block, the PHI operands that it supplies.
    phi_inputs: IdVec<BlockId, Vec<(InstId, usize)>>,
}

/// `restored` are the registers that every return must hand back.
pub fn lower<'a>(function: &'a Function, restored: &[PhysReg], graph: &mut Graph) -> Result<Program<'a>, Unsupported> {
    let program = Program {
        function,
        locations: IdVec::default(),
        blocks: IdVec::filled(function.block_count(), Default::default()),
        operations: Vec::with_capacity(function.inst_count()),
        effects: Vec::new(),
        sources: Vec::with_capacity(4 * function.inst_count()),
        targets: Vec::with_capacity(2 * function.inst_count()),
        writes_exec: false,
    };
    let mut lowering = Lowering {
        function,
        graph,
        program,
        names: Names::new(function),
        restored,
        open: (0, 0),
        clobbers: Vec::new(),
        phi_places: FxHashMap::default(),
        phi_inputs: IdVec::filled(function.block_count(), Vec::new()),
    };
    lowering.add_fixed_locations();
    function.blocks().for_each(|block| lowering.prepare_phis(block));
    function.blocks().try_for_each(|block| lowering.block(block))?;
    lowering.resolve_clobbers();
    Ok(lowering.program)
}

impl<'a> Lowering<'a, '_> {
    fn block(&mut self, block: BlockId) -> Result<(), Unsupported> {
        let starts = (self.program.operations.len(), self.program.effects.len());
        let (mut has_branched, mut jump, mut ends) = (false, None, false);
        let mut insts = self.function.insts(block).filter(|&inst| !pseudos::does_nothing(inst));
        while let Some(inst) = insts.next() {
            let target = inst.operands().iter().find_map(|operand| operand.as_block()).filter(|_| inst.is_terminator());
            if jump.is_some() || has_branched && target.is_none() {
                return Err(Unsupported { span: inst.span(), reason: "an instruction follows a branch in its block" });
            }
            if moves::is_uneven_copy(inst) {
                return Err(Unsupported {
                    span: inst.span(),
                    reason: "a copy between different widths has no meaning",
                });
            }
            ends = inst.is_barrier();
            self.refresh_derived(inst);
            if inst.opcode() == Opcode::S_BRANCH {
                jump = target;
            } else if let Some(count) = self.address_sequence(inst).or_else(|| self.indexed_access(inst)) {
                insts.by_ref().take(count - 1).for_each(drop);
            } else if !(self.as_move(inst) || self.as_pseudo(inst)) {
                self.general(inst, target.is_some());
                self.program.blocks[block].exits.extend(target);
                has_branched |= OPPOSITE_BRANCHES.iter().any(|pair| pair.0 == inst.opcode());
            }
        }
        self.supply_phis(block);
        let code = &mut self.program.blocks[block];
        code.operations = Run::new(starts.0, self.program.operations.len());
        code.effects = Run::new(starts.1, self.program.effects.len());
        let info = self.function.block(block);
        let falls_to = info.next_in_layout().filter(|next| !ends && info.successors().contains(next));
        self.finish_exits(block, jump.or(falls_to))
    }

    fn finish_exits(&mut self, block: BlockId, otherwise: Option<BlockId>) -> Result<(), Unsupported> {
        let (info, code) = (self.function.block(block), &mut self.program.blocks[block]);
        code.exits.extend(otherwise);
        code.goes_on = otherwise.is_some();
        // Splitting an edge may turn a branch round, so only one of each pair of opposites is kept.
        if let Some(last) = self.program.effects[code.effects.range()].last_mut()
            && last.kind == EffectKind::Branch
            && code.goes_on
            && let Some(&(_, opposite)) = OPPOSITE_BRANCHES.iter().step_by(2).find(|pair| pair.0 == last.opcode)
        {
            last.opcode = opposite;
            let count = code.exits.len();
            code.exits.swap(count - 2, count - 1);
        }
        if !code.exits.iter().all(|exit| info.successors().contains(exit)) {
            return Err(Unsupported { span: info.span, reason: "a branch leads to a block that is not a successor" });
        }
        let named = code.exits.clone();
        code.exits.extend(info.successors().iter().copied().filter(|successor| !named.contains(successor)));
        Ok(())
    }

    fn prepare_phis(&mut self, block: BlockId) {
        for phi in self.function.insts(block).filter(|inst| inst.is_phi()) {
            let result = phi.reg(0).map(|result| self.places(result)).unwrap_or_default();
            let mut waiting = Places::new();
            for place in result {
                let location = self.add_location(self.program.is_vector(place), Value::UNDEFINED);
                waiting.push(Place { location, ..place });
            }
            self.phi_places.insert(phi.id, waiting);
            for (index, operand) in phi.operands().iter().enumerate().skip(2) {
                operand.as_block().into_iter().for_each(|from| self.phi_inputs[from].push((phi.id, index - 1)));
            }
        }
    }

    fn supply_phis(&mut self, block: BlockId) {
        for (phi, index) in std::mem::take(&mut self.phi_inputs[block]) {
            let (phi, waiting) = (self.function.inst(phi), self.phi_places[&phi].clone());
            self.read_operand(phi, index, Role::Data);
            self.write(&waiting);
            self.finish_move(phi, Threads::Wave);
        }
    }

    fn resolve_clobbers(&mut self) {
        let mut known = FxHashMap::default();
        for (operation, mask, results) in std::mem::take(&mut self.clobbers) {
            let spared: Vec<_> = self.program.targets[results.range()].iter().map(|place| place.location).collect();
            let targets = *known.entry((mask, spared)).or_insert_with_key(|key| self.clobbered_by(mask, &key.1));
            self.program.operations[operation].targets = targets;
        }
    }

    /// No mask lists the scalar registers that the convention itself keeps, such as exec and the stack pointer.
    fn clobbered_by(&mut self, mask: Operand, spared: &[Location]) -> Run {
        let start = self.program.targets.len();
        let lost = clobbered_units(self.function, mask, MaskReading::Exact).unwrap_or_default();
        for (&unit, &location) in &self.names.physical_dwords {
            let is_kept = self.function.reserved.contains(unit)
                && !self.program.locations[location].is_vector
                && !PhysReg::M0.units().contains(&unit);
            if lost.contains(unit) && !is_kept && !spared.contains(&location) {
                self.program.targets.push(location.into());
            }
        }
        Run::new(start, self.program.targets.len())
    }

    fn read_origin(&mut self, origin: Origin) {
        self.program.sources.push(Source { origin, role: Role::Data, operand: None, lane: 0 });
    }

    fn read_constant(&mut self, constant: Constant) {
        let value = self.graph.constant(constant);
        self.read_origin(Origin::Fixed(value));
    }

    fn read_places(&mut self, places: &[Place], role: Role, operand: Option<u16>) {
        let source = |(lane, &place)| Source { origin: Origin::Place(place), role, operand, lane: lane as u8 };
        self.program.sources.extend(places.iter().enumerate().map(source));
    }

    fn read_physical(&mut self, reg: PhysReg) {
        let places = self.physical_places(reg);
        self.read_places(&places, Role::Data, None);
    }

    fn read_register(&mut self, operand: RegOperand, role: Role, index: Option<u16>) {
        let (start, places) = (self.program.sources.len(), self.places(operand));
        self.read_places(&places, role, index);
        if operand.is_undef() {
            self.program.sources[start..].iter_mut().for_each(|source| source.origin = Origin::Fixed(Value::UNDEFINED));
        }
    }

    fn read_operand(&mut self, inst: Inst, index: usize, role: Role) {
        let Some(&operand) = inst.operands().get(index) else { return };
        let value = match operand {
            Operand::Reg(operand) => return self.read_register(operand, role, Some(index as u16)),
            Operand::Imm(value) => self.graph.constant(Constant::Immediate(value)),
            Operand::Lanes(lanes) => self.graph.constant(Constant::Immediate(lanes.0 as i64)),
            Operand::Block(block) => self.graph.symbol("%bb", block.index() as i64),
            Operand::Frame(object) => self.stack_object(object),
            Operand::Mask(mask) => self.graph.symbol(mask.name(), 0),
            Operand::CustomMask(mask) => {
                self.graph.symbol(&format!("{:x?}", self.function.custom_masks[mask as usize]), 0)
            }
            Operand::Symbol(_, symbol) => self.symbol(self.function.symbol_text(symbol), 0),
        };
        self.program.sources.push(Source { origin: Origin::Fixed(value), role, operand: Some(index as u16), lane: 0 });
    }

    /// A symbol, `shift` bytes on from the offset that it is written with.
    fn symbol(&mut self, text: &str, shift: i64) -> Value {
        let split = |sign: &str, factor: i64| {
            let (name, digits) = text.rsplit_once(sign)?;
            Some((name, digits.parse::<i64>().ok()?.wrapping_mul(factor)))
        };
        let (name, offset) = split(" + ", 1).or_else(|| split(" - ", -1)).unwrap_or((text, 0));
        self.graph.symbol(name, offset.wrapping_add(shift))
    }

    /// Reads an operand as the contents of `dwords` registers: an immediate gives its bits.
    fn read_words(&mut self, inst: Inst, index: usize, dwords: usize, role: Role) {
        match inst.imm(index) {
            Some(value) => {
                (0..dwords.min(2)).for_each(|at| self.read_constant(Constant::Word((value >> (32 * at)) as u32)))
            }
            None => self.read_operand(inst, index, role),
        }
    }

    fn write(&mut self, places: &[Place]) {
        for &place in places {
            let is_absent = place.location == Location::EXEC[1] && self.function.subtarget.is_wave32();
            self.program.writes_exec |= Location::EXEC.contains(&place.location);
            self.program.targets.push(if is_absent { Location::DISCARD.into() } else { place });
        }
    }

    fn written_places(&mut self, operand: RegOperand) -> Places {
        let mut places = self.places(operand);
        if operand.reg.phys().is_some_and(PhysReg::is_constant) {
            places.fill(Location::DISCARD.into());
        }
        places
    }

    fn write_register(&mut self, operand: RegOperand) {
        let places = self.written_places(operand);
        self.write(&places);
    }

    fn open_sources(&mut self) -> &mut [Source] {
        &mut self.program.sources[self.open.0..]
    }

    fn open_targets(&self) -> &[Place] {
        &self.program.targets[self.open.1..]
    }

    fn writes_vector(&self) -> bool {
        self.open_targets().iter().any(|&place| self.program.is_vector(place))
    }

    /// Ends the operation under way.
    fn finish(&mut self, inst: Inst, action: Action, threads: Threads) {
        let ends = (self.program.sources.len(), self.program.targets.len());
        let (sources, targets) = (Run::new(self.open.0, ends.0), Run::new(self.open.1, ends.1));
        self.program.operations.push(Operation { inst: inst.id, action, threads, sources, targets });
        self.open = ends;
    }

    /// This emits no code, so inactive threads keep what they have.
    fn finish_forget(&mut self, inst: Inst) {
        self.finish(inst, Action::Forget, if self.writes_vector() { Threads::Each } else { Threads::Wave });
    }

    /// Ends the lanes that an `undef` def of a part leaves unwritten. It comes after the instruction's own operation.
    fn forget_other_lanes(&mut self, inst: Inst) {
        for def in inst.defs().filter(|def| def.is_undef() && def.sub.is_some() && def.reg.is_virtual()) {
            let mut written = Places::new();
            inst.defs().filter(|other| other.reg == def.reg).for_each(|other| written.extend(self.places(other)));
            for whole in self.places(RegOperand::def(def.reg)) {
                let parts = written.iter().filter(|part| part.location == whole.location);
                let kept = parts.map(|part| if part.half.is_empty() { View::HALF } else { part.half });
                match kept.reduce(|all, half| all | half) {
                    None => self.write(&[whole]),
                    Some(View::HALF) => {}
                    Some(half) => self.write(&[Place { half: View::HALF - half, ..whole }]),
                }
            }
            self.finish_forget(inst);
        }
    }
}

//! The straight-line code of a sketch.

use crate::Form;
use crate::control::Builder;
use crate::sketch::{Bank, Part, SLOTS_PER_BANK, Statement, Variable};

/// How often a random choice is repeated before it is given up.
const TRIES: usize = 12;

/// The lanes of a stretch of physical registers that a call preserves.
fn preserved_lanes(variable: Variable) -> u32 {
    let is_preserved = |number: u32| match variable.bank {
        Bank::Scalar | Bank::Mask => (30..40).contains(&number) || (48..56).contains(&number),
        Bank::Vector => (40..48).contains(&number),
        Bank::Accumulator => false,
    };
    (0..variable.width).filter(|lane| is_preserved(variable.base + lane)).map(|lane| 1 << lane).sum()
}

impl Builder {
    fn push(&mut self, statement: Statement) {
        self.sketch.blocks.last_mut().expect("a sketch starts with a block").statements.push(statement);
    }

    pub fn emit(&mut self, text: &str, uses: &[Part]) {
        self.push(Statement { text: text.to_owned(), uses: uses.to_vec(), ..Statement::default() });
    }

    pub fn assign(&mut self, def: Part, text: &str, uses: &[Part]) {
        let may_forget = self.sketch.form != Form::Allocated && !self.sketch.is_whole(def);
        let forgets =
            may_forget && (self.readable[def.variable] == 0 || self.features.undefined_lanes && self.one_in(6));
        self.readable[def.variable] = def.lanes() | if forgets { 0 } else { self.readable[def.variable] };
        self.push(Statement { def: Some(def), forgets, text: text.to_owned(), uses: uses.to_vec(), is_call: false });
    }

    fn bank(&self, part: Part) -> Bank {
        self.sketch.variables[part.variable].bank
    }

    /// A virtual register may be read if any of the lanes has been written; a physical one, if all have.
    pub fn can_read(&self, part: Part) -> bool {
        let lanes = self.readable[part.variable] & part.lanes();
        if self.sketch.form == Form::Allocated { lanes == part.lanes() } else { lanes != 0 }
    }

    fn part(&mut self, width: u32, accepts: impl Fn(&Builder, Part) -> bool) -> Option<Part> {
        (0..TRIES).find_map(|_| {
            let variable = self.random.usize(..self.readable.len());
            let Variable { bank, width: whole, .. } = self.sketch.variables[variable];
            let alignment = self.sketch.target.alignment(bank, width);
            let first = self.random.u32(..=whole.checked_sub(width)?) / alignment * alignment;
            Some(Part { variable, first, width }).filter(|&part| bank != Bank::Mask && accepts(self, part))
        })
    }

    pub fn source(&mut self, bank: Bank, width: u32) -> Option<Part> {
        self.part(width, |builder, part| builder.bank(part) == bank && builder.can_read(part))
    }

    /// Somewhere to write: a part of a variable, or a new temporary.
    fn destination(&mut self, width: u32, accepts: impl Fn(Bank) -> bool) -> Option<Part> {
        let is_mutable = |builder: &Builder, part: Part| !builder.sketch.variables[part.variable].is_temporary;
        let part = self.part(width, |builder, part| is_mutable(builder, part) && accepts(builder.bank(part)))?;
        let is_new = self.sketch.form != Form::Allocated && self.one_in(4);
        Some(if is_new { self.add_variable(self.bank(part), width, true) } else { part })
    }

    fn width(&mut self) -> u32 {
        [1, 1, 1, 2, 2, 3, 4, 4][self.random.usize(..8)]
    }

    pub fn initialize(&mut self, whole: Part) {
        if self.features.undefined_lanes && self.one_in(6) {
            return self.assign(whole, "IMPLICIT_DEF", &[]);
        }
        let mut lanes: Vec<u32> = (0..whole.width).collect();
        self.random.shuffle(&mut lanes);
        if self.features.undefined_lanes {
            lanes.truncate(self.random.usize(1..=lanes.len()));
        }
        for first in lanes {
            let lane = Part { first, width: 1, ..whole };
            match self.bank(whole) {
                Bank::Scalar if self.one_in(3) => self.assign(lane, "COPY $sgpr4", &[]),
                Bank::Vector if self.one_in(3) => self.assign(lane, "V_NOT_B32_e32 $vgpr0, implicit $exec", &[]),
                _ => self.constant(lane),
            }
        }
    }

    /// Writes whatever a call has made unreadable.
    pub fn make_readable(&mut self, wanted: &[u32]) {
        for (variable, &lanes) in wanted.iter().enumerate() {
            let lost = lanes & !self.readable[variable];
            for first in (0..u32::BITS).filter(|lane| lost >> lane & 1 != 0) {
                self.constant(Part { variable, first, width: 1 });
            }
        }
    }

    fn constant(&mut self, def: Part) {
        let value = self.random.u32(1..=64);
        let text = match (self.bank(def), def.width) {
            (Bank::Vector, 1) => format!("V_MOV_B32_e32 {value}, implicit $exec"),
            (Bank::Vector, _) => format!("V_MOV_B64_PSEUDO {}, implicit $exec", u64::from(value) * 0x3_0000_0001),
            (Bank::Accumulator, _) => format!("V_ACCVGPR_WRITE_B32_e64 {value}, implicit $exec"),
            (_, width) => format!("S_MOV_B{} {value}", 32 * width),
        };
        self.assign(def, &text, &[]);
    }

    pub fn statements(&mut self) {
        let most = if self.readable.len() > 20 { 14 } else { 5 };
        for _ in 0..self.random.u32(..=most) {
            (0..TRIES).find_map(|_| self.statement());
        }
    }

    /// `None` if the kind of statement that it chose cannot be had here.
    fn statement(&mut self) -> Option<()> {
        match self.random.u32(..24) {
            0..3 => self.destination(1, |_| true).map(|def| self.constant(def)),
            3 => self.destination(2, |bank| bank != Bank::Accumulator).map(|def| self.constant(def)),
            4..9 => self.copy(),
            9 | 10 => self.identity_copy(),
            11..15 => self.compute(),
            15..18 => self.observe(),
            18 if self.features.undefined_lanes => {
                let width = self.width();
                self.destination(width, |_| true).map(|def| self.assign(def, "IMPLICIT_DEF", &[]))
            }
            19 if self.features.calls => self.call(),
            20..23 if self.features.memory => self.access(),
            23 if self.sketch.form == Form::Allocated => self.spill(),
            _ => None,
        }
    }

    fn copy(&mut self) -> Option<()> {
        let width = self.width();
        let from = self.part(width, Builder::can_read)?;
        let (bank, stays) = (self.bank(from), !self.one_in(4));
        let to = self.destination(width, |to| if stays { to == bank } else { to != Bank::Scalar })?;
        self.assign(to, "COPY {}", &[from]);
        Some(())
    }

    fn identity_copy(&mut self) -> Option<()> {
        let width = self.width();
        let is_mutable = |builder: &Builder, part: Part| !builder.sketch.variables[part.variable].is_temporary;
        let mut part = self.part(width, |builder, part| builder.can_read(part) && is_mutable(builder, part))?;
        if self.sketch.form != Form::Allocated && !self.one_in(4) {
            part = Part { first: 0, width: self.sketch.variables[part.variable].width, ..part };
        }
        self.assign(part, "COPY {}", &[part]);
        Some(())
    }

    fn compute(&mut self) -> Option<()> {
        use Bank::{Scalar, Vector};
        let (result, text, banks): (Bank, &str, &[Bank]) = match self.random.u32(..7) {
            0 => (Scalar, "S_BREV_B32 {}", &[Scalar]),
            1 => (Scalar, "S_ADD_I32 {}, {}, implicit-def dead $scc", &[Scalar, Scalar]),
            2 => (Vector, "V_NOT_B32_e32 {}, implicit $exec", &[Vector]),
            3 => (Vector, "V_NOT_B32_e32 {}, implicit $exec", &[Scalar]),
            4 => (Vector, "V_XOR_B32_e32 {}, {}, implicit $exec", &[Vector, Vector]),
            5 => (Vector, "V_SUB_U32_e32 {}, {}, implicit $exec", &[Scalar, Vector]),
            _ => (Vector, "nofpexcept V_MUL_F32_e32 {}, {}, implicit $mode, implicit $exec", &[Vector, Vector]),
        };
        let uses = banks.iter().map(|&bank| self.source(bank, 1)).collect::<Option<Vec<_>>>()?;
        self.destination(1, |bank| bank == result).map(|def| self.assign(def, text, &uses))
    }

    fn observe(&mut self) -> Option<()> {
        let width = self.width();
        self.part(width, Builder::can_read).map(|part| self.emit("S_NOP 0, implicit {}", &[part]))
    }

    fn call(&mut self) -> Option<()> {
        let mask = if self.sketch.target.aligns_vectors { "csr_amdgpu_gfx90ainsts" } else { "csr_amdgpu" };
        let argument = self.source(Bank::Vector, 1);
        argument.into_iter().for_each(|argument| self.emit("$vgpr0 = COPY {}", &[argument]));
        let passed = if argument.is_some() { ", implicit $vgpr0" } else { "" };
        let text = format!("dead $sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, 0, {mask}{passed}, implicit-def $vgpr0");
        self.push(Statement { text, is_call: true, ..Statement::default() });
        if self.sketch.form == Form::Allocated {
            let variables = self.readable.iter_mut().zip(&self.sketch.variables);
            variables.for_each(|(lanes, &variable)| *lanes &= preserved_lanes(variable));
        }
        let result = self.destination(1, |bank| bank == Bank::Vector);
        result.into_iter().for_each(|result| self.assign(result, "COPY $vgpr0", &[]));
        Some(())
    }

    fn access(&mut self) -> Option<()> {
        let (is_global, offset) = (self.random.bool(), 4 * self.random.u32(..3));
        let address = self.source(Bank::Vector, if is_global { 2 } else { 1 })?;
        let (load, store, space) = match is_global {
            true => ("GLOBAL_LOAD_DWORD", "GLOBAL_STORE_DWORD", 1),
            false => ("DS_READ_B32_gfx9", "DS_WRITE_B32_gfx9", 3),
        };
        let rest = |way: &str| format!("{offset}, 0, implicit $exec :: ({way} (s32), addrspace {space})");
        if self.one_in(3) {
            let value = self.source(Bank::Vector, 1)?;
            self.emit(&format!("{store} {{}}, {{}}, {}", rest("store")), &[address, value]);
        } else {
            let def = self.destination(1, |bank| bank == Bank::Vector)?;
            self.assign(def, &format!("{load} {{}}, {}", rest("load")), &[address]);
        }
        Some(())
    }

    fn spill(&mut self) -> Option<()> {
        let (bank, letter, first_slot, rest) = match self.random.bool() {
            true => (Bank::Vector, 'V', 0, "$sgpr32, 0, implicit $exec"),
            false => (Bank::Scalar, 'S', SLOTS_PER_BANK, "implicit $exec, implicit $sgpr32"),
        };
        let slot = format!("%stack.{}", first_slot + self.random.usize(..SLOTS_PER_BANK));
        if self.random.bool() {
            let text =
                format!("SI_SPILL_{letter}32_SAVE {{}}, {slot}, {rest} :: (store (s32) into {slot}, addrspace 5)");
            self.source(bank, 1).map(|value| self.emit(&text, &[value]))
        } else {
            let text = format!("SI_SPILL_{letter}32_RESTORE {slot}, {rest} :: (load (s32) from {slot}, addrspace 5)");
            self.destination(1, |other| other == bank).map(|def| self.assign(def, &text, &[]))
        }
    }
}

//! The edges that registers need, found from the bottom of a region up: by lane, and by register unit.

use super::graph::{Graph, Kind, Node};
use crate::analysis::live_in_units;
use crate::mir::{BlockId, Function, IdVec, Inst, InstId, Reg, RegOperand, VirtReg};
use crate::target::{LaneMask, Opcode, PhysReg, RegUnit};
use smallvec::SmallVec;

const OUTPUT_LATENCY: u32 = 1;

/// A register operand of a node.
#[derive(Clone, Copy)]
struct Site {
    node: Node,
    inst: InstId,
    index: u16,
    operand: RegOperand,
}

/// What comes later in the region for one virtual register.
#[derive(Default)]
struct LaterLanes {
    /// With the lanes that no def has been found for yet.
    reads: SmallVec<[(Site, LaneMask); 2]>,
    /// The next def of each lane.
    writes: SmallVec<[(Node, LaneMask); 1]>,
}

/// The same for a register unit that the region writes.
#[derive(Default)]
struct LaterUnit {
    reads: Vec<Site>,
    is_live_out: bool,
    /// The next def that is read, if any, and then the dead ones before it.
    writes: Vec<Site>,
}

#[derive(Default)]
pub struct RegisterEdges {
    /// One more than the position in `lanes`; 0 for none.
    positions: IdVec<VirtReg, u32>,
    lanes: Vec<(VirtReg, LaterLanes)>,
    /// Sorted.
    units: Vec<(RegUnit, LaterUnit)>,
}

/// A bundle's header speaks for its members, but only for the registers that it names.
fn sites(node: Node, head: Inst<'_>) -> impl Iterator<Item = Site> + Clone {
    let is_summed_up = move |member: Inst, operand: RegOperand| {
        let covers = |named: RegOperand| named.is_def() == operand.is_def() && named.reg.overlaps(operand.reg);
        let is_internal = operand.is_use() && !operand.reads();
        member.id != head.id && head.opcode() == Opcode::BUNDLE && (is_internal || head.regs().any(covers))
    };
    head.bundle().flat_map(move |member| {
        let own = member.indexed_regs().filter(move |&(_, operand)| !is_summed_up(member, operand));
        own.map(move |(index, operand)| Site { node, inst: member.id, index: index as u16, operand })
    })
}

fn named_lanes(function: &Function, reg: VirtReg, operand: RegOperand) -> LaneMask {
    let class = function.class(reg);
    if class.has_disjoint_parts() { class.lanes() & operand.sub.lanes() } else { LaneMask::ALL }
}

impl RegisterEdges {
    /// Starts on a region, with what is read after it.
    pub fn start(&mut self, function: &Function, graph: &Graph, block: BlockId) {
        self.lanes.drain(..).for_each(|(reg, _)| self.positions[reg] = 0);
        self.units.clear();
        let members = graph.insts.iter().flat_map(|&inst| function.inst(inst).bundle());
        let written = members.flat_map(Inst::defs).filter_map(|def| def.reg.phys()).filter(|reg| !reg.is_constant());
        for &unit in written.flat_map(PhysReg::units) {
            if let Err(position) = self.units.binary_search_by_key(&unit, |known| known.0) {
                self.units.insert(position, (unit, LaterUnit::default()));
            }
        }
        let exit = graph.exit_inst.map(|inst| function.inst(inst));
        for site in exit.into_iter().flat_map(|exit| sites(graph.exit(), exit)).filter(|site| site.operand.is_use()) {
            if let Some(reg) = site.operand.reg.virt().filter(|_| site.operand.reads()) {
                self.later(reg).reads.push((site, named_lanes(function, reg, site.operand)));
            } else if is_declared(function, site) {
                self.units_of(site.operand.reg).for_each(|later| later.reads.push(site));
            } else {
                self.units_of(site.operand.reg).for_each(|later| later.is_live_out = true);
            }
        }
        if !self.units.is_empty() && !exit.is_some_and(|exit| exit.is_call() || exit.is_barrier()) {
            let live_ins = function.block(block).successors().iter().flat_map(|&next| &function.block(next).live_ins);
            for unit in live_ins.flat_map(|&live_in| live_in_units(live_in)) {
                if let Ok(position) = self.units.binary_search_by_key(&unit, |known| known.0) {
                    let later = &mut self.units[position].1;
                    later.is_live_out |= later.reads.is_empty();
                }
            }
        }
    }

    fn later(&mut self, reg: VirtReg) -> &mut LaterLanes {
        let position = self.positions.grown_to(reg);
        if *position == 0 {
            self.lanes.push((reg, LaterLanes::default()));
            *position = self.lanes.len() as u32;
        }
        &mut self.lanes[*position as usize - 1].1
    }

    #[inline]
    fn units_of(&mut self, reg: Reg) -> impl Iterator<Item = &mut LaterUnit> {
        let units = reg.phys().map_or(&[][..], PhysReg::units);
        let first = self.units.partition_point(|known| Some(&known.0) < units.first());
        let spanned = self.units[first..].iter_mut().take_while(|known| Some(&known.0) <= units.last());
        spanned.filter(|known| units.contains(&known.0)).map(|known| &mut known.1)
    }

    /// Connects a node to those after it, which were all added before.
    pub fn add(&mut self, graph: &mut Graph, node: Node, inst: Inst) {
        let function = inst.function;
        let sites: SmallVec<[Site; 8]> = sites(node, inst).collect();
        for (position, &site) in sites.iter().enumerate().filter(|(_, site)| site.operand.is_def()) {
            match site.operand.reg.virt() {
                Some(reg) => self.write_lanes(function, graph, reg, site, &sites[position + 1..]),
                None => self.write_units(function, graph, site),
            }
        }
        for &site in sites.iter().filter(|site| site.operand.is_use()) {
            match site.operand.reg.virt() {
                Some(reg) if site.operand.reads() => self.read_lanes(function, graph, reg, site),
                Some(_) => {}
                None => self.read_units(graph, site),
            }
        }
        let yields_value = || inst.may_load() || inst.defs().any(|def| def.reg.is_virtual());
        if !graph.after(node).iter().any(|edge| edge.is_data()) && inst.latency() > 1 && yields_value() {
            graph.connect_newest(node, graph.exit(), Kind::Artificial, inst.latency() - 1);
        }
    }

    fn write_lanes(&mut self, function: &Function, graph: &mut Graph, reg: VirtReg, site: Site, rest: &[Site]) {
        let def = site.operand;
        let written = named_lanes(function, reg, def);
        let ended = if def.sub.is_none() {
            LaneMask::ALL
        } else if def.is_undef() {
            let other_defs = rest.iter().map(|other| other.operand).filter(|other| other.is_def() && other.reg == reg);
            other_defs.fold(LaneMask::ALL, |ended, other| ended & !named_lanes(function, reg, other))
        } else {
            written
        };
        let later = self.later(reg);
        later.reads.retain(|(read, lanes)| {
            if !def.is_dead() && lanes.overlaps(ended) {
                if lanes.overlaps(written) {
                    let latency = data_latency(function, site, *read);
                    graph.connect_newest(site.node, read.node, Kind::Data(def.reg), latency);
                }
                *lanes &= !ended;
            }
            lanes.any()
        });
        let mut first_written = written;
        for position in 0..later.writes.len() {
            let (next, lanes) = later.writes[position];
            first_written &= !lanes;
            if lanes.overlaps(written) && next != site.node {
                graph.connect_newest(site.node, next, Kind::Output(def.reg), OUTPUT_LATENCY);
                later.writes[position] = (site.node, lanes & written);
                later.writes.extend(Some((next, lanes & !written)).filter(|(_, rest)| rest.any()));
            }
        }
        later.writes.extend(first_written.any().then_some((site.node, first_written)));
    }

    fn read_lanes(&mut self, function: &Function, graph: &mut Graph, reg: VirtReg, site: Site) {
        let (read, later) = (named_lanes(function, reg, site.operand), self.later(reg));
        later.reads.push((site, read));
        for &(next, _) in later.writes.iter().filter(|&&(next, lanes)| next != site.node && lanes.overlaps(read)) {
            graph.connect_newest(site.node, next, Kind::Anti(reg.into()), 0);
        }
    }

    fn write_units(&mut self, function: &Function, graph: &mut Graph, site: Site) {
        let is_dead = site.operand.is_dead();
        for later in self.units_of(site.operand.reg) {
            let ordered = later.writes.iter().take_while(|next| !(is_dead && next.operand.is_dead()));
            for next in ordered.filter(|next| next.node != site.node) {
                graph.connect_newest(site.node, next.node, Kind::Output(next.operand.reg), OUTPUT_LATENCY);
            }
        }
        for later in self.units_of(site.operand.reg) {
            if std::mem::take(&mut later.is_live_out) {
                let latency = function.inst(site.inst).operand_latency(site.index.into(), None);
                let latency = if is_declared(function, site) { latency } else { 0 };
                graph.connect_newest(site.node, graph.exit(), Kind::Artificial, latency);
            }
            for read in later.reads.drain(..).filter(|read| read.node != site.node) {
                graph.connect_newest(
                    site.node,
                    read.node,
                    Kind::Data(read.operand.reg),
                    data_latency(function, site, read),
                );
            }
            if !is_dead {
                later.writes.clear();
            }
            later.writes.push(site);
        }
    }

    fn read_units(&mut self, graph: &mut Graph, site: Site) {
        for later in self.units_of(site.operand.reg) {
            for next in later.writes.iter().filter(|next| next.node != site.node) {
                graph.connect_newest(site.node, next.node, Kind::Anti(next.operand.reg), 0);
            }
            later.reads.push(site);
        }
    }
}

/// Whether the opcode has the operand, as opposed to one that only keeps liveness right.
fn is_declared(function: &Function, site: Site) -> bool {
    let opcode = function.inst(site.inst).opcode();
    let implied = if site.operand.is_def() { opcode.implicit_defs() } else { opcode.implicit_uses() };
    usize::from(site.index) < opcode.operands().len()
        || site.operand.reg.phys().is_none_or(|reg| implied.contains(&reg))
}

fn data_latency(function: &Function, def: Site, read: Site) -> u32 {
    let (writer, reader, reg) = (function.inst(def.inst), function.inst(read.inst), read.operand.reg);
    if writer.opcode() == Opcode::BUNDLE {
        let remaining =
            |left: u32, member: Inst| if member.modifies(reg) { member.latency() } else { left.saturating_sub(1) };
        writer.bundle().skip(1).fold(0, remaining)
    } else if reader.opcode() == Opcode::BUNDLE {
        let earlier = reader.bundle().skip(1).take_while(|member| !member.uses_reg(reg));
        writer.latency().saturating_sub(earlier.count() as u32)
    // In wave32, `$vcc_lo` stands in for the `$vcc` that opcodes declare.
    } else if reg == PhysReg::VCC_LO || is_declared(function, def) && is_declared(function, read) {
        writer.operand_latency(def.index.into(), Some((reader, read.index.into())))
    } else {
        0
    }
}

//! Edges that keep loads, or stores, from neighbouring addresses together.

use super::graph::{Graph, Kind, Node};
use crate::analysis::alias::{Access, Address, Aliases};
use crate::mir::{Function, Operand, Reg};

/// With more accesses times nodes than this, only accesses behind the same node are compared.
const MAX_EXACT_WORK: usize = 1_001_000;
/// The limit for accesses that have no base register.
const DEFAULT_CLUSTER_DWORDS: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Loads,
    Stores,
}

#[derive(Clone, Copy)]
struct Member<'a> {
    node: Node,
    access: &'a Access,
    address: &'a Address,
    group: Node,
    /// If it joined an earlier member: how many accesses and bytes the cluster has up to here.
    joined: Option<(u32, u32)>,
}

pub struct Clustering<'a, 'm> {
    pub function: &'a Function,
    pub graph: &'a mut Graph,
    pub aliases: &'a mut Aliases<'m>,
    pub accesses: &'a [Option<Box<Access>>],
}

fn base_order(base: &Operand) -> (u8, Reg, i32) {
    match base {
        Operand::Reg(operand) => (0, operand.reg, 0),
        Operand::Frame(object) => (2, Reg::NONE, object.0),
        _ => (1, Reg::NONE, 0),
    }
}

impl Clustering<'_, '_> {
    pub fn run(&mut self, direction: Direction) {
        let member = |node: Node| {
            let access = self.accesses[node as usize].as_deref()?;
            let inst = self.function.inst(self.graph.insts[node as usize]);
            let is_wanted = if direction == Direction::Loads { inst.may_load() } else { inst.may_store() };
            Some(Member {
                node,
                access,
                address: access.address.as_ref().filter(|_| is_wanted)?,
                group: 0,
                joined: None,
            })
        };
        let mut members: Vec<_> = self.graph.nodes().filter_map(member).collect();
        let is_exact = members.len() * self.graph.insts.len() < MAX_EXACT_WORK;
        if !is_exact {
            members.iter_mut().for_each(|member| member.group = self.chain_predecessor(member.node, direction));
        }
        members.sort_by(|first, second| {
            let by_bases =
                || first.address.bases.iter().map(base_order).cmp(second.address.bases.iter().map(base_order));
            first.group.cmp(&second.group).then_with(by_bases).then(first.address.offset.cmp(&second.address.offset))
        });
        for group in members.chunk_by_mut(|first, second| first.group == second.group) {
            self.join_neighbours(group, direction, is_exact);
        }
    }

    fn chain_predecessor(&self, node: Node, direction: Direction) -> Node {
        let ordering = self.graph.before(node).iter().filter(|edge| !edge.is_data() && edge.kind != Kind::Artificial);
        let stores = |node: Node| self.function.inst(self.graph.insts[node as usize]).may_store();
        let mut nodes = ordering.map(|edge| edge.node);
        nodes.find(|&node| direction == Direction::Loads || stores(node)).unwrap_or(self.graph.exit())
    }

    fn join_neighbours(&mut self, members: &mut [Member], direction: Direction, is_exact: bool) {
        for position in 0..members.len() {
            let (first, later) = (members[position], &mut members[position + 1..]);
            let mut are_independent =
                |other| !is_exact || !(self.graph.reaches(first.node, other) || self.graph.reaches(other, first.node));
            let Some(second) = later.iter_mut().find(|next| next.joined.is_none() && are_independent(next.node)) else {
                continue;
            };
            let (count, bytes) = first.joined.unwrap_or((1, first.address.bytes));
            let size = (count + 1, bytes + second.address.bytes);
            if self.belong_together(&first, second, size) && self.join(first.node, second.node, direction) {
                second.joined = Some(size);
                let leaders = &mut self.graph.cluster_leaders;
                let leader = if first.joined.is_some() { leaders[first.node as usize] } else { Some(first.node) };
                (leaders[first.node as usize], leaders[second.node as usize]) = (leader, leader);
            }
        }
    }

    fn belong_together(&mut self, first: &Member, second: &Member, (count, bytes): (u32, u32)) -> bool {
        let limit = match (first.address.bases.first(), second.address.bases.first()) {
            (None, None) => DEFAULT_CLUSTER_DWORDS,
            (Some(ours), Some(&theirs))
                if ours.means_same_as(theirs) || self.aliases.share_ir_base(first.access, second.access) =>
            {
                self.function.header.info.max_memory_cluster_dwords
            }
            _ => return false,
        };
        (bytes / count).div_ceil(4) * count <= limit
    }

    /// So that nothing comes between them, the users of a load wait for both, and both stores wait for all inputs.
    fn join(&mut self, one: Node, other: Node, direction: Direction) -> bool {
        let (earlier, later) = (one.min(other), one.max(other));
        if !self.graph.require(earlier, later, Kind::Cluster) {
            return false;
        }
        if direction == Direction::Loads {
            for position in 0..self.graph.after(earlier).len() {
                self.graph.require(later, self.graph.after(earlier)[position].node, Kind::Artificial);
            }
        } else {
            for position in 0..self.graph.before(later).len() {
                self.graph.require(self.graph.before(later)[position].node, earlier, Kind::Artificial);
            }
        }
        true
    }
}

//! Memory operands and low-level types.

use super::Printer;
use super::output::Output;
use crate::mir::{AtomicOrdering, LowLevelType, MemBase, MemFlags, MemOperand};

impl Printer<'_> {
    pub(super) fn parenthesized_type(&mut self, ty: LowLevelType) {
        self.out.push(b'(');
        if ty.is_vector() {
            self.out.text("<").number(ty.element_count()).text(" x ");
        }
        match ty.address_space() {
            Some(space) => self.out.text("p").number(space),
            None => self.out.text("s").number(ty.element().bits()),
        };
        self.out.text(if ty.is_vector() { ">)" } else { ")" });
    }

    pub(super) fn memory_operand(&mut self, access: &MemOperand) {
        self.out.push(b'(');
        let operations = [(MemFlags::LOAD, "load"), (MemFlags::STORE, "store")];
        for (_, word) in MemFlags::QUALIFIERS.iter().chain(&operations).filter(|word| access.flags.contains(word.0)) {
            self.out.text(word).push(b' ');
        }
        if !access.sync_scope.is_empty() {
            self.out.text("syncscope(\"").text(self.function.text(access.sync_scope)).text("\") ");
        }
        for ordering in [access.ordering, access.failure_ordering] {
            if let Some((_, name)) = AtomicOrdering::NAMES.iter().find(|name| name.0 == ordering) {
                self.out.text(name).push(b' ');
            }
        }
        match access.ty.is_valid() {
            true => self.parenthesized_type(access.ty),
            false => _ = self.out.text("unknown-size"),
        }
        if access.base != MemBase::Unknown || access.offset != 0 {
            self.out.text(" ").text(access.preposition()).push(b' ');
            self.memory_base(access.base);
        }
        if access.offset != 0 {
            self.out.text(if access.offset < 0 { " - " } else { " + " }).number(access.offset.unsigned_abs());
        }
        self.memory_attributes(access);
        self.out.push(b')');
    }

    fn memory_base(&mut self, base: MemBase) {
        let (before, text, after) = match base {
            MemBase::Local(name) => ("%ir.", name, ""),
            MemBase::Global(name) => ("@", name, ""),
            MemBase::Constant(value) => ("`", value, "`"),
            MemBase::CallEntry(name) => ("call-entry ", name, ""),
            MemBase::Frame(index) => return self.stack_reference(index),
            _ => (MemBase::NAMES.iter().find(|name| name.0 == base).map_or("", |name| name.1), Default::default(), ""),
        };
        self.out.text(before).text(self.function.text(text)).text(after);
    }

    fn memory_attributes(&mut self, access: &MemOperand) {
        if access.size().is_none_or(|size| size != 0 && size != access.align()) {
            self.out.text(", align ").number(access.align());
        }
        if access.align() != access.base_align() {
            self.out.text(", basealign ").number(access.base_align());
        }
        let keys = [", !tbaa !", ", !alias.scope !", ", !noalias !", ", !noalias.addrspace !", ", !range !"];
        for (key, node) in keys.into_iter().zip(access.metadata()) {
            if let Some(node) = node {
                self.out.text(key).number(self.metadata.number(node));
            }
        }
        if access.address_space != 0 {
            self.out.text(", addrspace ").number(access.address_space);
        }
    }
}

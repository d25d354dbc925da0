//! Whether two memory accesses may touch the same byte.

use crate::mir::Inst;

pub fn may_overlap(_first: Inst, _second: Inst) -> bool {
    true
}

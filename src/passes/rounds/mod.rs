//! The small passes between and after the three rounds of allocation: SGPRs, whole-wave registers, then VGPRs.

pub mod history;
pub mod image_addresses;
pub mod last_loads;
pub mod matrix_chains;
pub mod sgpr_spills;
pub mod slot_coloring;
mod unspill;
mod usage;
pub mod whole_wave;

use crate::analysis::Liveness;
use crate::mir::Function;
use crate::passes::Context;

/// Runs `work` with the liveness that an earlier pass kept, if any, and keeps what `work` makes of it.
fn with_kept_liveness<T>(
    function: &mut Function,
    context: &mut Context,
    work: impl FnOnce(&mut Function, &mut Context, Option<&mut Liveness>) -> T,
) -> T {
    let is_kept = context.analyses.kept_liveness(function).is_some();
    let mut liveness = is_kept.then(|| context.analyses.take_liveness(function));
    let outcome = work(function, context, liveness.as_mut());
    if let Some(liveness) = liveness {
        context.analyses.keep_liveness(function, liveness);
    }
    outcome
}

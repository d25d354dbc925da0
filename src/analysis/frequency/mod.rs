//! How often each block runs, as estimated from the probabilities of the edges. The numbers are llc's, bit for bit.

mod flow;
mod scaled;

use super::{Dominators, Loops};
use crate::mir::{BlockId, Function, IdVec, Probability};
use scaled::Scaled;

/// Means something only beside another of the same function. Sums saturate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frequency(pub u64);

impl Frequency {
    pub const ZERO: Frequency = Frequency(0);
    pub const MAX: Frequency = Frequency(u64::MAX);

    /// Multiplies by a ratio of at most one, which is first rounded to a [`Probability`].
    pub fn scaled(self, numerator: u64, denominator: u64) -> Frequency {
        let whole = u64::from(Probability::CERTAIN.0);
        let share = (numerator * whole + denominator / 2) / denominator;
        Frequency((u128::from(self.0) * u128::from(share) / u128::from(whole)) as u64)
    }
}

impl std::ops::Add for Frequency {
    type Output = Frequency;
    fn add(self, other: Frequency) -> Frequency {
        Frequency(self.0.saturating_add(other.0))
    }
}

impl std::ops::AddAssign for Frequency {
    fn add_assign(&mut self, other: Frequency) {
        *self = *self + other;
    }
}

impl std::iter::Sum for Frequency {
    fn sum<I: Iterator<Item = Frequency>>(terms: I) -> Frequency {
        terms.fold(Frequency::ZERO, |sum, term| sum + term)
    }
}

/// Indexed by block. An unreachable block has [`Frequency::ZERO`].
pub struct Frequencies(IdVec<BlockId, Frequency>);

impl Frequencies {
    /// The hottest block gets about two to this power, which leaves room for sums.
    const HOTTEST_BITS: i32 = 54;

    pub fn compute(function: &Function, dominators: &Dominators, loops: &Loops) -> Frequencies {
        let order: Vec<BlockId> = dominators.postorder().iter().rev().copied().collect();
        let runs = flow::runs_per_entry(function, loops, &order);
        let mut frequencies = IdVec::filled(function.block_count(), Frequency::ZERO);
        if let Some(&most) = runs.iter().max() {
            let factor = Scaled::power_of_two(Self::HOTTEST_BITS) / most;
            for (&block, &runs) in order.iter().zip(&runs) {
                frequencies[block] = Frequency((runs * factor).truncated().max(1));
            }
        }
        Frequencies(frequencies)
    }

    pub fn entry(&self) -> Frequency {
        self.0.first().copied().unwrap_or_default()
    }

    /// How often the block runs for each run of the entry block.
    pub fn relative(&self, block: BlockId) -> f64 {
        self[block].0 as f64 / self.entry().0 as f64
    }
}

impl std::ops::Index<BlockId> for Frequencies {
    type Output = Frequency;
    fn index(&self, block: BlockId) -> &Frequency {
        &self.0[block]
    }
}

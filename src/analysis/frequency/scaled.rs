//! Positive numbers with 64 significant bits. Ties in the allocator depend on the last of them, so `f64` will not do.

use std::ops::{Div, Mul};

/// `digits` times two to the `exponent`. The top bit of `digits` is set, so the derived order is the numeric one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Scaled {
    exponent: i32,
    digits: u64,
}

impl Scaled {
    /// Rounds to the nearest, with halves going up. `value` is not 0.
    pub fn new(value: u128, exponent: i32) -> Scaled {
        let shift = value.leading_zeros();
        let (aligned, exponent) = (value << shift, exponent.saturating_add(64 - shift as i32));
        match ((aligned >> 64) as u64).checked_add((aligned >> 63) as u64 & 1) {
            Some(digits) => Scaled { exponent, digits },
            None => Scaled { exponent: exponent.saturating_add(1), digits: 1 << 63 },
        }
    }

    pub fn power_of_two(exponent: i32) -> Scaled {
        Scaled::new(1, exponent)
    }

    /// A share of the whole, which is `u64::MAX`.
    pub fn of_mass(mass: u64) -> Scaled {
        Scaled::new(u128::from(mass) + 1, -64)
    }

    pub fn truncated(self) -> u64 {
        if self.exponent > 0 { u64::MAX } else { self.digits.checked_shr(self.exponent.unsigned_abs()).unwrap_or(0) }
    }
}

impl Mul for Scaled {
    type Output = Scaled;
    fn mul(self, other: Scaled) -> Scaled {
        Scaled::new(u128::from(self.digits) * u128::from(other.digits), self.exponent.saturating_add(other.exponent))
    }
}

impl Div for Scaled {
    type Output = Scaled;
    fn div(self, other: Scaled) -> Scaled {
        let (dividend, divisor) = (u128::from(self.digits) << 64, u128::from(other.digits));
        // One bit more than is kept decides the rounding.
        let quotient = dividend / divisor * 2 + u128::from(dividend % divisor * 2 >= divisor);
        Scaled::new(quotient, self.exponent.saturating_sub(other.exponent).saturating_sub(65))
    }
}

#[cfg(test)]
mod tests {
    use super::Scaled;

    #[test]
    fn a_third_rounds_up_in_its_last_bit() {
        let third = Scaled::power_of_two(0) / Scaled::new(3, 0);
        assert_eq!((third * Scaled::power_of_two(65)).truncated(), 0xAAAA_AAAA_AAAA_AAAB);
        assert_eq!((Scaled::new(42, 0) / Scaled::new(6, 0)).truncated(), 7);
    }
}

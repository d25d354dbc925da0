//! Which immediates an operand can hold: inline constants cost nothing, and any other value is a literal.

use super::{Feature, OperandKind, Subtarget, ValueType};

/// The bit patterns of a floating-point format that are inline constants.
struct FloatConstants {
    sign: u64,
    /// 0.5, 1, 2 and 4, which may have either sign.
    magnitudes: [u64; 4],
    inverse_two_pi: u64,
}

const HALF: FloatConstants =
    FloatConstants { sign: 1 << 15, magnitudes: [0x3800, 0x3c00, 0x4000, 0x4400], inverse_two_pi: 0x3118 };
const BRAIN: FloatConstants =
    FloatConstants { sign: 1 << 15, magnitudes: [0x3f00, 0x3f80, 0x4000, 0x4080], inverse_two_pi: 0x3e22 };
const SINGLE: FloatConstants = FloatConstants {
    sign: 1 << 31,
    magnitudes: [0x3f00_0000, 0x3f80_0000, 0x4000_0000, 0x4080_0000],
    inverse_two_pi: 0x3e22_f983,
};
const DOUBLE: FloatConstants = FloatConstants {
    sign: 1 << 63,
    magnitudes: [0x3fe << 52, 0x3ff << 52, 0x400 << 52, 0x401 << 52],
    inverse_two_pi: 0x3fc4_5f30_6dc9_c882,
};

impl FloatConstants {
    fn contains(&self, bits: u64, with_inverse_two_pi: bool) -> bool {
        self.magnitudes.contains(&(bits & !self.sign)) || with_inverse_two_pi && bits == self.inverse_two_pi
    }
}

fn is_small_integer(value: impl Into<i64>) -> bool {
    (-16..=64).contains(&value.into())
}

impl Subtarget {
    /// Whether `value`, read as `ty`, is an inline constant.
    pub fn is_inline_value(&self, value: i64, ty: ValueType) -> bool {
        use ValueType::*;
        let has_pi = self.has(Feature::INV_2PI_INLINE_IMM);
        let in_dword = |floats: &FloatConstants, has_pi| {
            is_small_integer(value as i32) || floats.contains((value as u32).into(), has_pi)
        };
        let in_half = |floats: &FloatConstants| {
            let is_available = has_pi && self.has(Feature::HAS_16_BIT_INSTS) && (-0x8000..=0xffff).contains(&value);
            is_available && (is_small_integer(value as i16) || floats.contains((value as u16).into(), true))
        };
        match ty {
            Int32 | Fp32 | PairOfInt32 | PairOfFp32 => in_dword(&SINGLE, has_pi),
            Int64 | Fp64 => is_small_integer(value) || DOUBLE.contains(value as u64, has_pi),
            Int16 => is_small_integer(value),
            Fp16 => in_half(&HALF),
            Bf16 => in_half(&BRAIN),
            PairOfInt16 => in_dword(&SINGLE, true),
            PairOfBf16 => in_dword(&BRAIN, true),
            SplatOfFp16 if self.has(Feature::GFX11_INSTS) => {
                value as u16 == (value >> 16) as u16 && {
                    is_small_integer(value as i16) || HALF.contains((value as u16).into(), true)
                }
            }
            PairOfFp16 | SplatOfFp16 => in_dword(&HALF, true),
            LiteralPairOfFp16 => false,
        }
    }

    /// Whether `value` needs no literal in an operand of this kind. A field of the encoding never does.
    pub fn is_inline_constant(&self, value: i64, kind: OperandKind) -> bool {
        match kind {
            OperandKind::Source(ty) | OperandKind::InlineSource(ty) | OperandKind::AccumulatorSource(ty) => {
                self.is_inline_value(value, ty)
            }
            OperandKind::BarrierId => self.is_inline_value(value, ValueType::Int32),
            OperandKind::InlinePair => {
                self.is_inline_value(value, ValueType::Int32) && self.is_inline_value(value >> 32, ValueType::Int32)
            }
            OperandKind::Constant(_) => false,
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inline_constants_depend_on_type_and_generation() {
        let [old, new] = ["tahiti", "gfx900"].map(|cpu| Subtarget::new("amdgcn", cpu, "").unwrap());
        assert!(new.is_inline_value(64, ValueType::Int32) && !new.is_inline_value(65, ValueType::Int32));
        assert!(new.is_inline_value(0xffff_fff0, ValueType::Int32));
        assert!(!new.is_inline_value(0xffff_fff0, ValueType::Int64));
        assert!(new.is_inline_value((-4.0f64).to_bits() as i64, ValueType::Fp64));
        assert!(!new.is_inline_value((-0.0f32).to_bits().into(), ValueType::Fp32));
        assert!(new.is_inline_value(0x3e22_f983, ValueType::Fp32));
        assert!(!old.is_inline_value(0x3e22_f983, ValueType::Fp32));
    }
}

//! The words of MIR's syntax that the parser and the printer share.

use super::{Bank, InstFlags, VirtRegInfo};

impl InstFlags {
    /// In printing order.
    pub const WORDS: [(InstFlags, &'static str); 22] = [
        (InstFlags::FRAME_SETUP, "frame-setup"),
        (InstFlags::FRAME_DESTROY, "frame-destroy"),
        (InstFlags::NO_NANS, "nnan"),
        (InstFlags::NO_INFS, "ninf"),
        (InstFlags::NO_SIGNED_ZEROS, "nsz"),
        (InstFlags::ALLOW_RECIPROCAL, "arcp"),
        (InstFlags::CONTRACT, "contract"),
        (InstFlags::APPROXIMATE, "afn"),
        (InstFlags::REASSOCIATE, "reassoc"),
        (InstFlags::NO_UNSIGNED_WRAP, "nuw"),
        (InstFlags::NO_SIGNED_WRAP, "nsw"),
        (InstFlags::EXACT, "exact"),
        (InstFlags::NO_FP_EXCEPT, "nofpexcept"),
        (InstFlags::NO_MERGE, "nomerge"),
        (InstFlags::UNPREDICTABLE, "unpredictable"),
        (InstFlags::NO_CONVERGENT, "noconvergent"),
        (InstFlags::NON_NEGATIVE, "nneg"),
        (InstFlags::DISJOINT, "disjoint"),
        (InstFlags::NO_UNSIGNED_SIGNED_WRAP, "nusw"),
        (InstFlags::SAME_SIGN, "samesign"),
        (InstFlags::IN_BOUNDS, "inbounds"),
        (InstFlags::LIVE_RANGE_SPLIT, "lr-split"),
    ];
}

impl Bank {
    pub const ALL: [Bank; 4] = [Bank::Sgpr, Bank::Vgpr, Bank::Agpr, Bank::Vcc];

    pub fn name(self) -> &'static str {
        ["sgpr", "vgpr", "agpr", "vcc"][self as usize]
    }
}

impl VirtRegInfo {
    /// What follows the register's colon.
    #[inline]
    pub fn class_or_bank_name(&self) -> &'static str {
        self.class.map_or_else(|| self.bank.map_or("_", Bank::name), |class| class.name())
    }
}

/// The names of the 4-bit dependencies in an `S_DELAY_ALU` operand.
pub const DELAY_DEPENDENCIES: [&str; 16] = [
    "NONE",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "SALU_CYCLE_0",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
    "SALU_CYCLE_4",
    "SALU_CYCLE_5",
    "SALU_CYCLE_6",
    "SALU_CYCLE_7",
];

/// The names of the 3-bit distance between the two dependencies.
pub const DELAY_SKIPS: [&str; 8] = ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4", "SKIP_5", "SKIP_6"];

/// The characters that a letter or mark after a backslash stands for, between YAML's double quotes.
pub const YAML_ESCAPES: [(char, char); 15] = [
    ('\\', '\\'),
    ('"', '"'),
    ('\0', '0'),
    ('\x07', 'a'),
    ('\x08', 'b'),
    ('\t', 't'),
    ('\n', 'n'),
    ('\x0b', 'v'),
    ('\x0c', 'f'),
    ('\r', 'r'),
    ('\x1b', 'e'),
    ('\u{85}', 'N'),
    ('\u{a0}', '_'),
    ('\u{2028}', 'L'),
    ('\u{2029}', 'P'),
];

/// A number as LLVM reads it in YAML and in attributes: decimal, or with the prefix `0x`, `0b`, `0o` or `0`.
pub fn prefixed_number(text: &str) -> Option<u64> {
    let prefixes = [("0x", 16), ("0X", 16), ("0b", 2), ("0B", 2), ("0o", 8), ("0", 8), ("", 10)];
    prefixes.into_iter().find_map(|(prefix, radix)| {
        u64::from_str_radix(text.strip_prefix(prefix).filter(|digits| !digits.starts_with('+'))?, radix).ok()
    })
}

/// Appends a name as LLVM writes it after a sigil: in quotes unless it is plain.
pub fn push_symbol_name(text: &mut String, name: &[u8]) {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._".contains(byte);
    if name.first().is_some_and(|first| !first.is_ascii_digit()) && name.iter().all(is_plain) {
        text.extend(name.iter().map(|&byte| byte as char));
        return;
    }
    text.push('"');
    for &byte in name {
        match byte {
            b'\\' => text.push_str("\\\\"),
            b' '..=b'~' if byte != b'"' => text.push(byte as char),
            _ => text.push_str(&format!("\\{byte:02X}")),
        }
    }
    text.push('"');
}

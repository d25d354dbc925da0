//! Appending text and numbers to a byte buffer, without the cost of `std::fmt`.

pub(super) trait Output {
    fn text(&mut self, text: &str) -> &mut Self;
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self;
    /// Like [`Output::number`], but faster for the short numbers of registers and immediates.
    fn small_number(&mut self, number: i64) -> &mut Self;
    /// `0x` and the last `digits` hexadecimal digits, which are taken from `alphabet`.
    fn hexadecimal(&mut self, number: u64, digits: u32, alphabet: &[u8; 16]) -> &mut Self;
}

pub(super) const LOWERCASE: &[u8; 16] = b"0123456789abcdef";
pub(super) const UPPERCASE: &[u8; 16] = b"0123456789ABCDEF";

impl Output for Vec<u8> {
    #[inline(always)]
    fn text(&mut self, text: &str) -> &mut Self {
        self.extend_from_slice(text.as_bytes());
        self
    }

    #[inline]
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.text(itoa::Buffer::new().format(number))
    }

    /// Copies a fixed eight bytes and gives back the excess, because a copy of varying length is a call.
    #[inline]
    fn small_number(&mut self, number: i64) -> &mut Self {
        if !(0..100_000_000).contains(&number) {
            return self.number(number);
        }
        let (mut digits, mut rest, mut end) = (0u64, number as u32, self.len());
        loop {
            digits = digits << 8 | u64::from(b'0' + (rest % 10) as u8);
            (rest, end) = (rest / 10, end + 1);
            if rest == 0 {
                break;
            }
        }
        self.extend_from_slice(&digits.to_le_bytes());
        self.truncate(end);
        self
    }

    fn hexadecimal(&mut self, number: u64, digits: u32, alphabet: &[u8; 16]) -> &mut Self {
        self.text("0x").extend((0..digits).rev().map(|digit| alphabet[(number >> (4 * digit) & 15) as usize]));
        self
    }
}

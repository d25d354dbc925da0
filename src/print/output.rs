//! Appending text and numbers to a byte buffer, without the cost of `std::fmt`.

pub(super) trait Output {
    fn text(&mut self, text: &str) -> &mut Self;
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self;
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

    fn hexadecimal(&mut self, number: u64, digits: u32, alphabet: &[u8; 16]) -> &mut Self {
        self.text("0x").extend((0..digits).rev().map(|digit| alphabet[(number >> (4 * digit) & 15) as usize]));
        self
    }
}

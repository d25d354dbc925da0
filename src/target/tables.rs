//! The arrays and named constants that the build script made, and the ways to read them.

use super::records::*;
use super::{CalleeSaved, Feature, Opcode, OperandInfo, OperandName, PhysReg, RegClass, RegUnit, Relation, SubIndex};

include!(concat!(env!("OUT_DIR"), "/tables.rs"));

impl Run {
    #[inline]
    pub fn of<T>(self, pool: &'static [T]) -> &'static [T] {
        &pool[self.start as usize..][..self.len as usize]
    }

    #[inline]
    pub fn text(self) -> &'static str {
        &NAMES[self.start as usize..self.start as usize + self.len as usize]
    }
}

/// The number that `index` holds for `name`, given where each number's name is.
#[inline]
pub fn find(index: &[u16], name: &[u8], name_of: impl Fn(usize) -> Run) -> Option<u16> {
    let mut place = hash_name(name);
    loop {
        let number = index[place & (index.len() - 1)];
        if number == ABSENT {
            return None;
        }
        if is_same_name(name_of(number.into()).of(NAMES.as_bytes()), name) {
            return Some(number);
        }
        place += 1;
    }
}

/// Most names are so short that a call to compare them would take longer than the rest of a search.
#[inline(always)]
fn is_same_name(known: &[u8], name: &[u8]) -> bool {
    match known.len() {
        length if length != name.len() => false,
        4..=8 => known.first_chunk::<4>() == name.first_chunk() && known.last_chunk::<4>() == name.last_chunk(),
        9..=16 => known.first_chunk::<8>() == name.first_chunk() && known.last_chunk::<8>() == name.last_chunk(),
        _ => known == name,
    }
}

#[inline]
pub fn has_bit(words: &[u64], bit: usize) -> bool {
    words.get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 != 0)
}

/// The positions of the set bits, in rising order.
pub fn set_bits(words: impl IntoIterator<Item = u64>) -> impl Iterator<Item = usize> {
    words.into_iter().enumerate().flat_map(|(index, word)| {
        let nonzero = |word: u64| (word != 0).then_some(word);
        std::iter::successors(nonzero(word), move |word| nonzero(word & (word - 1)))
            .map(move |word| index * 64 + word.trailing_zeros() as usize)
    })
}

/// Whether `bits` has the trait that is called `name` in `known`.
#[inline(always)]
pub fn has_trait(bits: impl Into<u32>, known: &[&str], name: &str) -> bool {
    known.iter().position(|&other| other == name).is_some_and(|bit| bits.into() >> bit & 1 != 0)
}

/// Declares a number into a table whose records have a name.
macro_rules! table_id {
    ($(#[$doc:meta])* $kind:ident, $record:ident, $table:ident $(, $by_name:ident)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, zerocopy::FromBytes)]
        #[repr(transparent)]
        pub struct $kind(pub(super) u16);

        impl $kind {
            pub fn count() -> usize {
                $table.len()
            }

            pub fn all() -> impl DoubleEndedIterator<Item = $kind> + Clone {
                (0..$table.len() as u16).map($kind)
            }

            /// Its number in LLVM 22.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }

            #[inline]
            pub fn from_index(index: usize) -> Option<$kind> {
                (index < $table.len()).then_some($kind(index as u16))
            }

            #[inline]
            fn record(self) -> &'static $record {
                &$table[self.index()]
            }

            $(
                /// As MIR spells it.
                #[inline]
                pub fn name(self) -> &'static str {
                    self.record().name.text()
                }

                #[inline]
                pub fn named(name: impl AsRef<[u8]>) -> Option<$kind> {
                    find(&$by_name, name.as_ref(), |number| $table[number].name).map($kind)
                }
            )?
        }

        impl std::fmt::Debug for $kind {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str(self.name())
            }
        }
    };
}
pub(super) use table_id;

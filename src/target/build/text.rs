//! Reads the data files, whose format `tools/tables/tables.h` describes.

use std::collections::HashMap;

/// The rows of a data file, each split into exactly `N` columns.
pub fn rows<const N: usize>(name: &str) -> Vec<[&'static str; N]> {
    let text = std::fs::read_to_string(format!("src/target/data/{name}.txt")).expect("the data file exists").leak();
    let split = |line: &'static str| line.split(' ').collect::<Vec<_>>().try_into().expect("a full row");
    text.lines().filter(|line| !line.starts_with('#')).map(split).collect()
}

pub fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').filter(|&word| word != "-")
}

pub fn number<T: TryFrom<i128>>(text: &str) -> T {
    let value = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16));
    value.ok().and_then(|value| T::try_from(value).ok()).unwrap_or_else(|| panic!("`{text}` is out of range"))
}

pub fn numbers<T: TryFrom<i128> + Copy>(list: &str) -> Vec<T> {
    let mut all = Vec::new();
    for word in words(list) {
        if let Some((value, count)) = word.split_once('*') {
            all.extend(std::iter::repeat_n(number::<T>(value), number(count)));
        } else if let Some((first, rest)) = word.split_once("..") {
            let (last, step) = rest.split_once('/').unwrap_or((rest, "1"));
            let values = (number::<i128>(first)..=number(last)).step_by(number(step));
            all.extend(values.map(|value| T::try_from(value).ok().expect("a number in range")));
        } else {
            all.push(number(word));
        }
    }
    all
}

/// A bit for each listed word, at its position in `known`.
pub fn traits(list: &str, known: &[&str]) -> u8 {
    words(list).map(|word| 1 << known.iter().position(|&name| name == word).expect("a known trait")).sum()
}

pub fn bits<const N: usize>(members: impl IntoIterator<Item = usize>) -> [u64; N] {
    let mut words = [0; N];
    members.into_iter().for_each(|member| words[member / 64] |= 1 << (member % 64));
    words
}

pub type Numbering = HashMap<String, u16>;

pub fn numbering(names: impl IntoIterator<Item = impl Into<String>>) -> Numbering {
    names.into_iter().enumerate().map(|(number, name)| (name.into(), number as u16)).collect()
}

//! The tables of features, processors and hardware modes.

use crate::output::{NUMBER_LISTS, Output};
use crate::records::{FeatureBits, FeatureRecord, ModeRecord, ProcessorRecord};
use crate::text::{bits, number, numbering, numbers, rows, words};

pub fn write(output: &mut Output) {
    let table = rows::<2>("features");
    let numbered = numbering(table.iter().map(|row| row[0]));
    let with_implied = |list: &'static str| -> FeatureBits {
        let mut all: Vec<_> = words(list).map(|name| usize::from(numbered[name])).collect();
        let mut next = 0;
        while let Some(&feature) = all.get(next) {
            all.extend(words(table[feature][1]).map(|name| usize::from(numbered[name])));
            next += 1;
        }
        bits(all)
    };
    let features: Vec<_> =
        table.iter().map(|&[name, _]| FeatureRecord { implied: with_implied(name), name: output.name(name) }).collect();
    output.array("FEATURES", &features);
    let lower_case = table.iter().enumerate().filter(|(_, row)| !row[0].contains(char::is_uppercase));
    output.constants("Feature", lower_case.map(|(feature, row)| (feature, constant_name(row[0]))));

    let processor = |[name, major, features]: [&'static str; 3]| ProcessorRecord {
        features: with_implied(features),
        name: output.name(name),
        isa_major: number(major),
    };
    let processors: Vec<_> = rows("processors").into_iter().map(processor).collect();
    output.array("PROCESSORS", &processors);

    let mode = |[features, classes]: [&'static str; 2]| ModeRecord {
        features: bits(words(features).map(|name| usize::from(numbered[name]))),
        classes: output.pooled(NUMBER_LISTS, &numbers::<i16>(classes)),
    };
    let modes: Vec<_> = rows("hardware-modes").into_iter().map(mode).collect();
    output.array("MODES", &modes);
}

fn constant_name(feature: &str) -> String {
    let prefix = if feature.starts_with(|letter: char| letter.is_ascii_digit()) { "HAS_" } else { "" };
    format!("{prefix}{}", feature.to_uppercase().replace('-', "_"))
}

//! The tables of registers, units, subregister indices, classes and masks.

use crate::output::{BIT_LISTS, NUMBER_LISTS, Output, REGISTER_LISTS};
use crate::records::*;
use crate::text::{Numbering, bits, number, numbering, numbers, rows, traits};

pub struct Names {
    pub registers: Numbering,
    pub classes: Numbering,
}

pub fn write(output: &mut Output) -> Names {
    let index_count = write_indices(output);
    let registers = write_registers(output);
    write_shapes(output, index_count);
    write_masks(output, registers.len());
    Names { registers, classes: write_classes(output) }
}

/// `vgpr4..6` is short for `vgpr4_vgpr5_vgpr6`.
fn full_name(short: &str) -> String {
    let Some((first, last)) = short.split_once("..") else { return short.to_owned() };
    let bank = first.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let members = number::<u32>(&first[bank.len()..])..=number(last);
    members.map(|member| format!("{bank}{member}")).collect::<Vec<_>>().join("_")
}

fn class_number(text: &str) -> u16 {
    if text == "-" { ABSENT } else { number(text) }
}

fn pressure_sets(list: &str) -> u8 {
    bits::<1>(numbers(list))[0] as u8
}

fn write_registers(output: &mut Output) -> Numbering {
    let (table, unit_table) = (rows::<7>("registers"), rows::<3>("register-units"));
    let names: Vec<_> = table.iter().map(|row| full_name(row[0])).collect();
    let mut holders = vec![Vec::new(); unit_table.len()];
    let mut records = Vec::new();
    for (reg, &[_, units, shape, encoding, base, minimal, register_traits]) in table.iter().enumerate() {
        let units = numbers::<u16>(units);
        units.iter().for_each(|&unit| holders[usize::from(unit)].push(reg as u16));
        records.push(RegisterRecord {
            name: output.name(&names[reg]),
            units: output.pooled(("UNIT_LISTS", "RegUnit"), &units),
            shape: number(shape),
            encoding: number(encoding),
            base_class: class_number(base),
            minimal_class: class_number(minimal),
            traits: traits(register_traits, &REGISTER_TRAITS).into(),
        });
    }
    output.array("REGISTERS", &records);
    output.name_index("REGISTERS_BY_NAME", &names);
    let is_numbered = |name: &str| name.starts_with("ttmp") || name[1..].starts_with("gpr") && !name.contains("null");
    let has_constant = |name: &str| !is_numbered(name) && !name.ends_with("16") || name[1..].eq("gpr0");
    let named = names.iter().enumerate().skip(1).filter(|(_, name)| has_constant(name));
    output.constants("PhysReg", named.map(|(reg, name)| (reg, name.to_uppercase())));

    let registers = numbering(names);
    let units = unit_table.iter().zip(&holders).map(|(&[root, weight, sets], holders)| UnitRecord {
        holders: output.pooled(REGISTER_LISTS, holders),
        root: registers[root],
        weight: number(weight),
        pressure_sets: pressure_sets(sets),
    });
    let units: Vec<_> = units.collect();
    output.array("UNITS", &units);
    registers
}

fn write_shapes(output: &mut Output, index_count: usize) {
    let mut shapes = Vec::new();
    for [_, indices, distances, lanes] in rows("register-shapes") {
        let indices = numbers::<u16>(indices);
        let mut by_index = vec![0; index_count];
        indices.iter().zip(numbers::<i16>(distances)).for_each(|(&index, far)| by_index[usize::from(index)] = far);
        shapes.push(ShapeRecord {
            indices: output.pooled(NUMBER_LISTS, &indices),
            distances: output.pooled(NUMBER_LISTS, &by_index),
            unit_lanes: output.pooled(BIT_LISTS, &numbers::<u64>(lanes)),
        });
    }
    output.array("SHAPES", &shapes);
}

fn write_indices(output: &mut Output) -> usize {
    let table = rows::<4>("subregister-indices");
    let mut by_extent = vec![0u16; 64 * 65];
    let mut records = Vec::new();
    for (index, &[name, offset, size, lanes]) in table.iter().enumerate() {
        let (offset, size) = (number(offset), number(size));
        let place = &mut by_extent[(offset / 16 * 65 + size / 16) as usize];
        assert_eq!(*place, 0, "composition by extent needs one index for each extent");
        *place = index as u16;
        records.push(IndexRecord { lanes: number(lanes), name: output.name(name), offset, size });
    }
    output.array("INDICES", &records);
    output.array("INDICES_BY_EXTENT", &by_extent);
    let names: Vec<_> = table.iter().map(|row| row[0]).collect();
    output.name_index("INDICES_BY_NAME", &names);
    let short = names.iter().enumerate().filter(|(_, name)| name.len() < 20);
    output.constants("SubIndex", short.map(|(index, name)| (index, name.to_uppercase())));
    table.len()
}

fn write_classes(output: &mut Output) -> Numbering {
    let table = rows::<14>("classes");
    let names: Vec<_> = table.iter().map(|row| row[0].to_lowercase()).collect();
    let mut records = Vec::new();
    for (name, row) in names.iter().zip(&table) {
        let members = numbers::<u16>(row[11]);
        let first_member_word = members.iter().min().map_or(0, |first| first / 64);
        let member_bits = bits::<512>(members.iter().map(|&reg| usize::from(reg - first_member_word * 64)));
        let used_words = member_bits.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
        records.push(ClassRecord {
            name: output.name(name),
            bits: number(row[1]),
            spill_size: number(row[2]),
            spill_alignment: number(row[3]),
            lanes: number(row[4]),
            flags: number(row[5]),
            priority: number(row[6]),
            copy_cost: number(row[7]),
            weight: number(row[8]),
            traits: traits(row[9], &CLASS_TRAITS),
            pressure_sets: pressure_sets(row[10]).into(),
            members: output.pooled(REGISTER_LISTS, &members),
            member_bits: output.pooled(BIT_LISTS, &member_bits[..used_words]),
            first_member_word,
            subclasses: bits(numbers(row[12])),
            parts: output.pooled(NUMBER_LISTS, &numbers::<u16>(row[13])),
        });
    }
    output.array("CLASSES", &records);
    output.name_index("CLASSES_BY_NAME", &names);
    let titles: Vec<_> = table.iter().map(|row| output.name(row[0])).collect();
    output.array("CLASS_TITLES", &titles);
    let declared = names.iter().enumerate().filter(|(_, name)| !name.contains("_with_") && !name.contains("_and_"));
    output.constants("RegClass", declared.map(|(class, name)| (class, name.to_uppercase())));

    let classes = numbering(names);
    let part = |[_, class, holders]: [&str; 3]| PartRecord {
        class: classes.get(class).copied().unwrap_or(ABSENT).into(),
        holders: bits(numbers(holders)),
    };
    output.array("PARTS", &rows("class-parts").into_iter().map(part).collect::<Vec<_>>());
    let sets: Vec<_> = rows("pressure-sets").into_iter().map(|[name]| output.name(name)).collect();
    output.array("PRESSURE_SETS", &sets);
    classes
}

fn write_masks(output: &mut Output, register_count: usize) {
    let mut masks = Vec::new();
    for [name, preserved] in rows("register-masks") {
        let preserved = bits::<512>(numbers(preserved));
        let preserved = output.pooled(BIT_LISTS, &preserved[..register_count.div_ceil(64)]);
        masks.push(MaskRecord { name: output.name(name), preserved });
    }
    output.array("MASKS", &masks);
    let table = rows::<2>("callee-saved");
    let saved: Vec<_> = table.iter().map(|row| output.pooled(REGISTER_LISTS, &numbers::<u16>(row[1]))).collect();
    output.array("CALLEE_SAVED", &saved);
    output.constants("CalleeSaved", table.iter().map(|row| row[0].to_uppercase()).enumerate());
}

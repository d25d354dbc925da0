//! The tables of opcodes, their operands and the words that operands can hold.

use crate::output::{NUMBER_LISTS, Output, REGISTER_LISTS};
use crate::records::*;
use crate::registers::Names;
use crate::text::{number, numbers, rows, traits, words};

const PSEUDO: u64 = 1 << 3;

pub fn write(output: &mut Output, names: &Names) {
    let signatures = write_signatures(output, names);
    let table = rows::<2>("opcodes");
    let record =
        |&[name, signature]: &[&str; 2]| OpcodeRecord { name: output.name(name), signature: number(signature) };
    let records: Vec<_> = table.iter().map(record).collect();
    output.array("OPCODES", &records);
    let opcode_names: Vec<_> = table.iter().map(|row| row[0]).collect();
    output.name_index("OPCODES_BY_NAME", &opcode_names);

    // Passes name pseudo opcodes only, and know these large families by their flags.
    let in_family = |name: &str| {
        ["BUFFER_", "TBUFFER_", "IMAGE_", "V_CMP"].iter().any(|family| name.starts_with(family))
            || ["_sdwa", "_dpp"].iter().any(|form| name.ends_with(form) && !name.starts_with("V_MOV"))
    };
    let is_pseudo = |opcode: usize| signatures[records[opcode].signature as usize].properties & PSEUDO != 0;
    let named = opcode_names.iter().enumerate().filter(|&(opcode, name)| is_pseudo(opcode) && !in_family(name));
    output.constants("Opcode", named);

    write_relations(output);
    write_words(output);
}

fn write_signatures(output: &mut Output, names: &Names) -> Vec<SignatureRecord> {
    let mut operand_names = vec!["-"];
    let mut records = Vec::new();
    for [_, defs, scheduling, properties, flags, writes, reads, image, operands] in rows("signatures") {
        let operands: Vec<_> = words(operands).map(|text| operand(text, &mut operand_names, names)).collect();
        let registers = |list| words(list).map(|name| names.registers[name]).collect::<Vec<_>>();
        records.push(SignatureRecord {
            properties: number(properties),
            gcn_flags: number(flags),
            operands: output.pooled(("OPERAND_LISTS", "OperandInfo"), &operands),
            implicit_defs: output.pooled(REGISTER_LISTS, &registers(writes)),
            implicit_uses: output.pooled(REGISTER_LISTS, &registers(reads)),
            image: output.pooled(NUMBER_LISTS, &numbers::<u16>(image)),
            defs: number(defs),
            scheduling_class: number(scheduling),
        });
    }
    output.array("SIGNATURES", &records);
    output.constants("OperandName", operand_names.iter().map(|name| name.to_uppercase()).enumerate().skip(1));
    let spellings: Vec<_> = operand_names.iter().map(|name| output.name(name)).collect();
    output.array("OPERAND_NAMES", &spellings);
    records
}

fn operand(text: &'static str, operand_names: &mut Vec<&'static str>, names: &Names) -> OperandRecord {
    let fields: Vec<_> = text.split(':').collect();
    let name = operand_names.iter().position(|&known| known == fields[0]).unwrap_or_else(|| {
        operand_names.push(fields[0]);
        operand_names.len() - 1
    });
    let constraint = fields.get(3).copied();
    OperandRecord {
        name: name as u8,
        kind: number(fields[1]),
        tied_to: constraint.and_then(|tie| tie.parse().ok()).unwrap_or(u8::MAX),
        early_clobber: (constraint == Some("early")).into(),
        class: match fields[2].strip_prefix('@') {
            Some(column) => BY_MODE | number::<u16>(column),
            None => names.classes.get(fields[2]).copied().unwrap_or(ABSENT),
        },
    }
}

fn write_relations(output: &mut Output) {
    let table = rows::<3>("opcode-relations");
    let mut list = |text| output.pooled(NUMBER_LISTS, &numbers::<u16>(text));
    let relations: Vec<_> = table.iter().map(|row| RelationRecord { from: list(row[1]), to: list(row[2]) }).collect();
    output.array("RELATIONS", &relations);
    output.constants("Relation", table.iter().map(|row| row[0].to_uppercase()).enumerate());
}

fn write_words(output: &mut Output) {
    let table = rows::<3>("operand-words");
    for (kind, array) in [("flag", "OPERAND_FLAGS"), ("index", "TARGET_INDICES")] {
        let of_kind = table.iter().filter(|row| row[0] == kind);
        let records: Vec<_> =
            of_kind.map(|row| WordRecord { name: output.name(row[1]), value: number(row[2]) }).collect();
        output.array(array, &records);
    }
    let table = rows::<2>("intrinsics");
    let record = |&[name, list]: &[&str; 2]| WordRecord {
        name: output.name(name),
        value: traits(list, &INTRINSIC_TRAITS).into(),
    };
    let intrinsics: Vec<_> = table.iter().map(record).collect();
    output.array("INTRINSICS", &intrinsics);
    output.name_index("INTRINSICS_BY_NAME", &table.iter().map(|row| row[0]).collect::<Vec<_>>());
}

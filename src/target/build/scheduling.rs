//! The tables of scheduling models.

use crate::output::{NUMBER_LISTS, Output};
use crate::records::{ModelRecord, TimingRecord};
use crate::text::{number, numbers, rows, words};

pub fn write(output: &mut Output) {
    let mut list = |text: &str| output.pooled(NUMBER_LISTS, &numbers::<i16>(text));
    let timing = |[_, issue, latencies, delay, resources, cycles, matrix, in_order]: [&str; 8]| TimingRecord {
        latencies: list(latencies),
        resources: list(resources),
        cycles: list(cycles),
        issue_cycles: number(issue),
        first_read_delay: number(delay),
        matrix_cycles: number(matrix),
        waits_in_order: number(in_order),
    };
    let timings: Vec<_> = rows("timings").into_iter().map(timing).collect();
    let table = rows::<6>("scheduling-models");
    let model = |&[_, classes, opcodes, small, narrow, wide]: &[&str; 6]| ModelRecord {
        of_class: output.pooled(NUMBER_LISTS, &numbers::<i16>(classes)),
        variable_opcodes: output.pooled(NUMBER_LISTS, &numbers::<u16>(opcodes)),
        of_form: [small, narrow, wide].map(|form| output.pooled(NUMBER_LISTS, &numbers::<i16>(form))),
    };
    let models: Vec<_> = table.iter().map(model).collect();
    let model_of = |[name, ..]: [&str; 3]| {
        table.iter().position(|row| words(row[0]).any(|user| user == name)).expect("each processor has a model") as u8
    };
    output.array("TIMINGS", &timings);
    output.array("MODELS", &models);
    output.array("MODEL_OF_PROCESSOR", &rows("processors").into_iter().map(model_of).collect::<Vec<_>>());
}

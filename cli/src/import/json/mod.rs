//! JSON Lines and JSON arrays. Several files are joined by key.

mod builder;
mod frequent;
mod plan;
mod records;
mod shape;
mod value;
mod variant;

use std::collections::HashSet;
use std::sync::Arc;
use std::{iter, mem};

use anyhow::{Context, Result, bail, ensure};
use arrow_array::RecordBatch;
use arrow_schema::Schema;

use self::builder::StructBuilder;
use self::frequent::FrequentKeys;
use self::plan::StructPlan;
use self::records::{Record, Records};
use self::shape::{ObjectShape, Observer, Path};
use self::value::Value;
use super::input::Input;
use super::{Import, ImportOptions};
use crate::terminal;
use crate::units::counted;

pub fn open(inputs: Vec<Input>, options: &ImportOptions) -> Result<Import> {
    // There may be too many bad lines to keep for the notes, so each is named when it is found.
    let mut bad_lines = 0;
    let mut skip = |input: &Input, line: u64, cause: &str| {
        bad_lines += 1;
        let note = format!("note: {}: skipped line {line}: {cause}", input.name);
        input.progress.suspend(|| terminal::tell(note));
    };
    let (mut rows, mut notes, late_keys) = survey(&inputs, options, &HashSet::new(), &mut skip)?;
    if !late_keys.is_empty() {
        // The values of these keys were not told from those of the rare keys.
        inputs[0].progress.reset();
        (rows, notes, _) = survey(&inputs, options, &late_keys, &mut |_, _, _| {})?;
    }
    if bad_lines > 0 {
        let bad_lines = counted(bad_lines, "bad line");
        ensure!(rows.count > 0, "the input has {bad_lines} and no rows");
        notes.insert(0, format!("skipped {bad_lines} and kept {}", counted(rows.count, "row")));
    }
    match &inputs[..] {
        _ if rows.count > 0 => {}
        [input] => bail!("{}: the file is empty: it has no rows", input.name),
        all => bail!("the input has {} and no rows", counted(all.len() as u64, "empty file")),
    }

    let plan = Arc::new(plan::plan(&rows, options, &mut notes)?);
    let schema = Arc::new(Schema::new(plan.arrow_fields()));
    let options = options.clone();
    let files = inputs.into_iter().map(|input| (input, plan.clone())).collect();
    let batches = super::chain(files, move |input, plan| {
        let (mut records, mut more) = (Records::open(input, &options)?, true);
        Ok(Box::new(iter::from_fn(move || {
            mem::take(&mut more).then(|| {
                let batch;
                (batch, more) = build_block(&mut records, &plan)?;
                Ok(batch)
            })
        })))
    });
    Ok(Import { schema, batches, notes })
}

/// The shape of the rows, notes, and the common keys that came after rare ones had taken all room.
fn survey(
    inputs: &[Input],
    options: &ImportOptions,
    late_keys: &HashSet<String>,
    skip: &mut dyn FnMut(&Input, u64, &str),
) -> Result<(ObjectShape, Vec<String>, HashSet<String>)> {
    let (mut rows, mut notes) = (ObjectShape::default(), Vec::new());
    let (fields, left_out) = (&mut 0, &mut FrequentKeys::default());
    for input in inputs {
        let mut survey = || {
            let mut records = Records::open(input, options)?;
            let mut observe = |record: &Record| {
                let place = &|value: &Value| format!("{}, {}", input.name, record.place(value));
                let mut observer = Observer { options, place, fields, late_keys, left_out };
                rows.observe(record.entries(), Path::ROW, &mut observer);
                Ok(())
            };
            while records.visit_block(&mut observe, |line, cause| skip(input, line, cause))? {}
            notes.extend(records.reader.note().map(|note| format!("{}: {note}", input.name)));
            anyhow::Ok(())
        };
        survey().with_context(|| input.name.clone())?;
        rows.end_file();
    }
    let common = left_out.at_least(rows.count.div_ceil(plan::RARE).max(2));
    Ok((rows, notes, common.take(shape::MAX_FIELDS).cloned().collect()))
}

/// The rows of the next block, and whether there may be more.
fn build_block(records: &mut Records, plan: &StructPlan) -> Result<(RecordBatch, bool)> {
    let mut builder = StructBuilder::new(plan)?;
    let more = records.visit_block(|record| builder.push(record.entries(), record), |_, _| {})?;
    Ok((builder.finish()?.into(), more))
}

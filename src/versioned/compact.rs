//! Joining small files.

use std::collections::HashMap;

use dally_format::metadata::manifest::DataFile;
use dally_reader::scan_as;

use super::Versioned;
use super::appender::Appender;
use super::commit::{Contents, Transaction};
use super::output::folder_of;
use super::rewrite::Rewrite;
use super::settings::has_lookups;
use crate::Result;

/// Runs of files that follow each other within a partition, so that joining them keeps its order. A
/// run has about `file_bytes`, and no file of more than half that.
fn runs(files: &[DataFile], file_bytes: u64) -> Vec<Vec<usize>> {
    let (mut runs, mut open) = (Vec::<Vec<usize>>::new(), HashMap::new());
    for (number, file) in files.iter().enumerate() {
        let is_small = file.bytes <= file_bytes / 2;
        let last = open.remove(folder_of(file)).filter(|_| is_small);
        let (run, before) = last.unwrap_or((runs.len(), 0));
        runs.resize_with(runs.len().max(run + 1), Vec::new);
        runs[run].push(number);
        if is_small && before + file.bytes < file_bytes {
            open.insert(folder_of(file), (run, before + file.bytes));
        }
    }
    runs
}

/// Whether a file is worth writing anew even alone, for its many small stripes.
fn is_fragmented(file: &DataFile, file_bytes: u64) -> bool {
    file.stripes >= 4
        && file.rows / file.stripes < 1 << 14
        && file.bytes / file.stripes < (file_bytes / 64).min(4 << 20)
}

pub(super) fn compact(data_set: &Versioned) -> Result<u64> {
    let (mut rewrite, mut is_planned) = (Rewrite::default(), false);
    Transaction::begin(data_set, false)?.commit("compact", |output, head| {
        let Some(head) = head else { return Ok(None) };
        let (storage, settings) = (output.storage.clone(), data_set.choices.over(&head.settings)?);
        let takes_all = settings != head.settings;
        let (files, has_changed) = rewrite.apply((&storage, head), |files| {
            let mut fates = vec![None; files.len()];
            // Files that arrive meanwhile wait for the next time, or a busy data set would starve it.
            if std::mem::replace(&mut is_planned, true) {
                return Ok(fates);
            }
            // The rest of the budget is for reading.
            let memory = data_set.memory / 8 * 7;
            let mut appender = Appender::new(data_set, output, (&head.schema, &settings), memory)?;
            let asks_for_lookups = settings.has_row_copy || !settings.indexed.is_empty();
            let lacks_lookups = |file: &DataFile| -> Result<bool> {
                Ok(asks_for_lookups && !has_lookups(&settings, &storage.open(file)?))
            };
            for run in runs(files, data_set.file_bytes) {
                let (first, must_change) = (&files[run[0]], takes_all || run.len() > 1);
                let is_lacking = !must_change && lacks_lookups(first)?;
                if !(must_change || is_lacking || is_fragmented(first, data_set.file_bytes)) {
                    continue;
                }
                for &number in &run {
                    let scan = scan_as(&storage.open(&files[number])?, head.schema.clone())?;
                    for batch in scan.memory(data_set.memory / 8).batches()? {
                        appender.write(folder_of(&files[number]), &batch?)?;
                    }
                    fates[number] = Some(Vec::new());
                }
                // A file that came out no better stays, or each compaction would make a version.
                let new = appender.finish()?;
                let is_better = must_change
                    || new.iter().map(|file| file.stripes).sum::<u64>() < first.stripes
                    || is_lacking && !new.first().map_or(Ok(false), lacks_lookups)?;
                fates[run[0]] = is_better.then_some(new);
            }
            Ok(fates)
        })?;
        let contents = Contents { settings, ..Contents::of(head).with_files(files) };
        Ok((has_changed || takes_all).then_some(contents))
    })
}

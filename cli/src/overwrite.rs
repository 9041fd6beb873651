//! Guards against an output that is mixed up with the inputs.

use std::path::{self, Path, PathBuf};

use anyhow::Result;

use crate::failure::wrong_call;
use crate::format::Format;
use crate::{import, place, tables};

/// Fails on what `dally convert *.csv` expands to: its last file was meant as an input.
///
/// One Dally file may replace another, since that is how a file is written anew or partitioned.
pub fn refuse_forgotten_output(inputs: &[PathBuf], output: &Path) -> Result<()> {
    let format = Format::of_path(output);
    let is_alike = |input: &PathBuf| {
        place::local(input).is_file()
            && Format::of_path(input) == format
            && (format.is_some() || input.extension() == output.extension())
    };
    if (inputs.len() > 1 || format != Some(Format::Dally))
        && place::local(output).is_file()
        && inputs.iter().any(is_alike)
        && !inputs.iter().any(same_as(output))
    {
        return Err(wrong_call(format_args!(
            "the last file, {}, would be replaced, but looks like one more input; \
             add the output, or give --overwrite",
            place::name(output)
        )));
    }
    Ok(())
}

/// A note if a folder or a glob takes in the old output. The shell may have expanded the glob.
pub fn note_on_old_output(
    inputs: &[PathBuf],
    output: &Path,
    from: Option<Format>,
) -> Option<String> {
    let may_exist = place::url(output).is_some() || output.is_file();
    let includes = |input: &PathBuf| {
        if place::is_one_file(input) {
            return inputs.len() > 1 && same_as(output)(input);
        }
        // The import reports a listing that fails.
        import::list(input, from).is_ok_and(|files| files.iter().any(same_as(output)))
    };
    (may_exist && inputs.iter().any(includes)).then(|| {
        let output = place::name(output);
        format!("the inputs include the output {output}, so the rows already in it are read too")
    })
}

/// Fails on what `dally scan --stats *.dally` expands to: its first file was meant as an input.
pub fn refuse_table_as_report(flag: &str, report: &Path) -> Result<()> {
    if Format::of_path(report).is_some_and(|format| !format.is_json()) {
        return Err(wrong_call(format_args!(
            "{flag} would write JSON to {}; give it a name that ends in .json",
            place::name(report)
        )));
    }
    Ok(())
}

/// Fails if the rows that can be saved would replace the damaged file, and so all the others.
pub fn refuse_salvage_in_place(inputs: &[PathBuf], output: &Path) -> Result<()> {
    if tables::list(inputs)?.iter().any(same_as(output)) {
        return Err(wrong_call(format_args!(
            "{} is an input, and its skipped rows would be lost for good; name another output",
            place::name(output)
        )));
    }
    Ok(())
}

/// Tells whether a file is `output`, by any path.
pub fn same_as(output: &Path) -> impl Fn(&PathBuf) -> bool {
    let real = |path: &Path| {
        let local = place::local(path);
        local.canonicalize().or_else(|_| path::absolute(&local)).ok()
    };
    let own = real(output);
    move |file| file == output || own.is_some() && real(file) == own
}

//! `dally merge`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use dally::internal::{InputFile, merge_into, merge_of, with_metadata};

use crate::export::metadata::without_row_labels;
use crate::export::{self, Destination, StorageOptions};
use crate::place::keyed_folders;
use crate::{interrupt, overwrite, place, progress, tables, terminal};

const EXAMPLES: &str = "Examples:
  dally merge monday.dally tuesday.dally --output week.dally
  dally merge parts/ --output all.dally --rewrite";

/// Join Dally files by copying their stripes, without decoding them
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_group("StorageOptions", |flags| flags.requires("rewrite")))]
pub struct Merge {
    /// Dally files, folders, globs or URLs, joined in this order
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// The file or URL to write or replace, which may be an input
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Decode the rows, to make full stripes of small ones or to unite schemas that differ
    #[arg(long)]
    rewrite: bool,
    #[command(flatten)]
    storage: StorageOptions,
}

impl Merge {
    pub fn run(self) -> Result<()> {
        export::expect_dally(&self.output)?;
        let files = self.list()?;
        let folders = Vec::from_iter(files.iter().map(|file| keyed_folders(&file.path)));
        if folders.iter().any(|own| *own != folders[0]) {
            terminal::tell(
                "note: merging makes no new columns of key=value folders; `dally convert` does",
            );
        }
        let first = files.first().filter(|_| self.storage.sorts());
        let first = first.map(|file| file.open(tables::open_file)).transpose()?;
        let mut merge = merge_of(files, |file| {
            interrupt::check()?;
            file.open(tables::open_file)
        });
        if self.rewrite {
            merge = merge.rewrite(self.storage.for_writer());
        }
        if let Some(schema) = first.map(|table| without_row_labels(&table.schema()))
            && let Some(entry) = schema.metadata().get("pandas")
        {
            merge = with_metadata(merge, ("pandas".into(), entry.clone()));
        }
        let (mut out, progress) = (Destination::open(&self.output)?, progress::byte_counter());
        out.refuse_terminal()?;
        let merged = merge_into(&merge, progress.wrap_write(&mut out));
        let drops_partitions = merged.map_err(|error| out.blame(error))?;
        out.commit()?;
        progress.finish_and_clear();
        if drops_partitions {
            terminal::tell(
                "note: the output has no partitions, as the inputs differ in their partitioning or key types; `dally partition` makes new ones",
            );
        }
        Ok(())
    }

    /// The files to merge, with a note if the output is among them without having been named.
    fn list(&self) -> Result<Vec<InputFile>> {
        let is_output = overwrite::same_as(&self.output);
        let mut files = Vec::new();
        for (input, found) in self.inputs.iter().zip(tables::inputs_of_each(&self.inputs)?) {
            if found.iter().any(|file| is_output(&file.path) && !place::is_same(&file.path, input))
            {
                let (input, output) = (place::name(input), place::name(&self.output));
                terminal::tell(format!(
                    "note: {input} includes the output {output}, so the rows already in it are merged too"
                ));
            }
            files.extend(found);
        }
        Ok(files)
    }
}

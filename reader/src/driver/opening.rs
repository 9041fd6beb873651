//! From a file of the catalog to those of its stripes that a scan must open.

use dally_format::error::Result;
use dally_memory::Scratch;
use dally_runtime::Urgency;

use super::Run;
use crate::catalog::OpenFile;
use crate::column::StripeDirectory;
use crate::io::{Answer, Machine, Read};
use crate::query::BoundsReader;
use crate::selection::Selection;

/// A file whose stripes' bounds have not been asked yet.
pub(crate) struct Opening {
    pub file: OpenFile,
    first_row: u64,
    bounds: BoundsReader,
    answer: Answer<Vec<bool>>,
}

/// A file's stripes that have chosen rows.
#[derive(Default)]
pub(crate) struct Stripes {
    /// Those that must be opened, in the scan's order, each with those rows.
    pub left: Vec<(StripeDirectory, Selection)>,
    /// How many others the bounds rule out.
    pub pruned: usize,
}

impl Opening {
    pub fn new(run: &Run, file: OpenFile, first_row: u64) -> Result<Self> {
        let mut bounds = BoundsReader::new(run.query.clone(), file.view.clone());
        let checked = run.query.check_file(&file.view);
        let answer = checked.and_then(|()| bounds.advance(&mut Scratch::default()));
        let answer = answer.map_err(|error| error.context(&file.view.file.name))?;
        Ok(Self { file, first_row, bounds, answer })
    }

    /// The read that must be made before [`Self::finish`].
    pub fn read(&self) -> Option<&Read> {
        if let Answer::Need(read) = &self.answer { Some(read) } else { None }
    }

    /// Makes any read that is needed, which blocks unless the source is async.
    pub async fn finish(mut self, run: &Run, urgency: &Urgency) -> Result<Stripes> {
        let (fetcher, scratch) = (self.file.fetcher(&run.scope), &mut Scratch::default());
        let ruled_out: Result<_> = async {
            loop {
                match self.answer {
                    Answer::Need(read) => {
                        self.bounds.receive(fetcher.fetch(&read, urgency).await?, scratch)?;
                        self.answer = self.bounds.advance(scratch)?;
                    }
                    Answer::Ready(ruled_out) => return Ok(ruled_out),
                }
            }
        }
        .await;
        let view = &self.file.view;
        let ruled_out = ruled_out.map_err(|error| error.context(&view.file.name))?;
        Ok(run.stripes(view, self.first_row, &ruled_out))
    }
}

//! A loader's position as JSON, with all that its order depends on.

use dally_format::checksum::crc32c;
use dally_format::error::{Error, Result, invalid, unsupported};
use dally_runtime::CancelToken;
use serde_json::{Value, json};

use super::Loader;
use super::pinned::Pinned;

const FORMAT: u64 = 1;

/// As [`Loader::load_state`], with `cancel` in place of any token that the loader's scan has.
pub fn load_state_until(
    loader: &mut Loader,
    state: &str,
    cancel: Option<CancelToken>,
) -> Result<()> {
    if let Some(token) = cancel {
        loader.scan = loader.scan.clone().cancel_on(&token);
    }
    loader.load_state(state)
}

impl Loader {
    /// The options that the order depends on.
    fn settings(&self) -> Value {
        let options = &self.options;
        let sample = |(condition, rate): &(_, f64)| format!("{rate} where {condition}");
        json!({
            "seed": options.seed.map(|seed| seed.to_string()),
            "global_batch_size": options.global_batch_rows(),
            "run_rows": options.run_rows,
            "drop_last": options.drops_last,
            "sample": Vec::from_iter(options.samples.iter().map(sample)),
        })
    }

    fn columns_checksum(&self) -> Result<u32> {
        let schema = self.schema()?;
        let columns =
            schema.fields().iter().map(|own| format!("{:?} {}", own.name(), own.data_type()));
        Ok(crc32c(String::from_iter(columns).as_bytes()))
    }

    /// As JSON: the position after this rank has used so many more batches. It is the same on all ranks.
    pub fn state(&self, batches_used: u64) -> Result<String> {
        let left = self.num_batches();
        if batches_used > left {
            return Err(invalid(format!("{batches_used} batches cannot have been used of {left}")));
        }
        let state = json!({
            "format": FORMAT,
            "epoch": self.epoch,
            "step": self.step + batches_used,
            "settings": self.settings(),
            "rows": self.population.count(),
            "rows_checksum": self.population.checksum(),
            "columns_checksum": self.columns_checksum()?,
            "data": self.files.pin,
        });
        Ok(state.to_string())
    }

    /// Moves to the position of a [`state`](Self::state), and to the files or the version that it had.
    ///
    /// The ranks, the workers and the memory may have changed, and either the columns or the files that
    /// lie beside those. If anything else has, this fails, says what, and leaves the loader as it was.
    pub fn load_state(&mut self, state: &str) -> Result<()> {
        let malformed = || invalid("this is not the state of a loader");
        let state: Value = serde_json::from_str(state).map_err(|_| malformed())?;
        let number = |name: &str| state[name].as_u64().ok_or_else(malformed);
        let (format, epoch, step) = (number("format")?, number("epoch")?, number("step")?);
        if format != FORMAT {
            return Err(unsupported(format!("a loader's state of format {format}")));
        }
        let unfit = |error: Error| error.context("the state does not fit the loader");
        let mut moved = self.for_data_of(&state).map_err(unfit)?;
        moved.set_epoch(epoch);
        let steps = moved.order().steps();
        if step > steps {
            return Err(unfit(invalid(format!("it is at step {step} of an epoch of {steps}"))));
        }
        *self = Self { step, ..moved };
        Ok(())
    }

    fn for_data_of(&self, state: &Value) -> Result<Self> {
        for (name, own) in self.settings().as_object().into_iter().flatten() {
            let saved = &state["settings"][name];
            if saved != own {
                return Err(invalid(format!("{name} was {saved}, and is {own}")));
            }
        }
        let own = match &state["data"] {
            pin if *pin == self.files.pin => self.clone(),
            pin => Self::of_files(&self.scan, self.options.clone(), Pinned::by(&self.scan, pin)?)?,
        };
        // A file that has landed can widen a type, or add a key to those that `*` stood for.
        if own.files.pin != self.files.pin && state["columns_checksum"] != own.columns_checksum()? {
            return Err(invalid(
                "both the files and the columns have changed; name the columns and keys that it had",
            ));
        }
        let (saved, rows) = (&state["rows"], own.population.count());
        if *saved != rows || state["rows_checksum"] != own.population.checksum() {
            return Err(invalid(format!(
                "the filter, the predicate or the partition gave {saved} rows, and gives {rows} others"
            )));
        }
        Ok(own)
    }
}

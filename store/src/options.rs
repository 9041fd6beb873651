//! The settings of a store.

use std::fmt;

/// Settings for object stores, which override the `AWS_*`, `GOOGLE_*` and `AZURE_*` variables of
/// the environment. Credentials that are set here replace all of the environment's.
///
/// Its `Debug` form shows no values, as they may be secret.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct StoreOptions {
    pub(crate) settings: Vec<(String, String)>,
}

impl StoreOptions {
    /// Sets one value, such as `endpoint`, `region`, `access_key_id`, `secret_access_key`,
    /// `skip_signature`, `timeout` (`"30s"`), `max_retries`, `part_size` (`"64MiB"`), `profile`,
    /// `max_gap` (`"64KiB"`) or `concurrency`. The last two set those of the `SourceProfile`.
    ///
    /// Apart from the last five, the keys are those of the `object_store` crate, in any case. One
    /// that no store knows is an error when a URL is opened.
    pub fn set(mut self, key: impl AsRef<str>, value: impl Into<String>) -> Self {
        self.settings.push((key.as_ref().to_ascii_lowercase(), value.into()));
        self
    }
}

impl fmt::Debug for StoreOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("StoreOptions ")?;
        f.debug_set().entries(self.settings.iter().map(|(key, _)| key)).finish()
    }
}

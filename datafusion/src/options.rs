//! The `OPTIONS` of `CREATE EXTERNAL TABLE` and `COPY`.

use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use dally::MapLayout;
use dally::internal::parse_key_groups;
use datafusion::catalog::Session;
use datafusion::common::{GetExt, Result, config_datafusion_err};
use datafusion::datasource::file_format::{FileFormat, FileFormatFactory};

use crate::format::{DallyFormat, EXTENSION};

const NAMES: &str = "any_key_order, compact, index, key_groups, maps, memory, row_copy, sort_by, \
                     string_views, stripe_rows and threads";

/// Makes a [`DallyFormat`] from a statement's `OPTIONS`.
///
/// [`register`](crate::register) adds one to a session. To change what a statement gets where it
/// is silent, make one `from` a format, and give it to the session's `register_file_format`.
#[derive(Debug, Default)]
pub struct DallyFormatFactory {
    defaults: DallyFormat,
}

impl From<DallyFormat> for DallyFormatFactory {
    fn from(defaults: DallyFormat) -> Self {
        Self { defaults }
    }
}

impl GetExt for DallyFormatFactory {
    fn get_ext(&self) -> String {
        EXTENSION.into()
    }
}

impl FileFormatFactory for DallyFormatFactory {
    fn create(
        &self,
        session: &dyn Session,
        options: &HashMap<String, String>,
    ) -> Result<Arc<dyn FileFormat>> {
        let is_for_others = |space: &str| {
            let mut extensions = session.table_options().extensions.iter();
            space == "execution" || extensions.any(|(name, _)| name == space)
        };
        let mut format = self.defaults.clone();
        for (key, value) in options {
            let name = match key.split_once('.') {
                Some((space, _)) if is_for_others(space) => continue,
                Some(("format", name)) => name,
                _ => key,
            };
            let refuse = |why| config_datafusion_err!("cannot set '{name}' to '{value}': {why}");
            format = set(format, name, value).map_err(refuse)?;
        }
        Ok(Arc::new(format))
    }

    fn default(&self) -> Arc<dyn FileFormat> {
        Arc::new(self.defaults.clone())
    }
}

fn parse<T: FromStr<Err: Display>>(word: &str) -> Result<T, String> {
    word.parse().map_err(|error: T::Err| error.to_string())
}

fn set(format: DallyFormat, name: &str, value: &str) -> Result<DallyFormat, String> {
    let (word, writing) = (value.trim().to_lowercase(), format.write_options.clone());
    let writing = match name {
        "string_views" => return Ok(format.with_string_views(parse(&word)?)),
        "any_key_order" => writing.any_key_order(parse(&word)?),
        "compact" => writing.compact(parse(&word)?),
        "row_copy" => writing.row_copy(parse(&word)?),
        "index" => writing.index([value]),
        "sort_by" => writing.sort_by([value]),
        "stripe_rows" => writing.stripe_rows(parse(&word)?),
        "threads" => writing.threads(parse(&word)?),
        "memory" => {
            let bytes = parse_size::parse_size(value).ok().and_then(|size| size.try_into().ok());
            writing.memory(bytes.ok_or("expected a size such as 64MiB")?)
        }
        "maps" => writing.maps(match word.as_str() {
            "auto" => MapLayout::Auto,
            "flat" => MapLayout::Flat,
            "plain" => MapLayout::Plain,
            _ => return Err("expected auto, flat or plain".into()),
        }),
        "key_groups" => {
            let groups = parse_key_groups(value).map_err(|error| error.to_string())?;
            groups.into_iter().fold(writing, |writing, (map, keys)| writing.key_group(map, keys))
        }
        _ => return Err(format!("Dally's options are {NAMES}")),
    };
    Ok(format.with_write_options(writing))
}

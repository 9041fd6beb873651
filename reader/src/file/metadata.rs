//! A file whose footer has been read.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use arrow_schema::DataType;
use bytes::Bytes;
use dally_format::error::Error;
use dally_format::extents::Extents;
use dally_format::layout::{Layout, Node};
use dally_format::lookup::Subject;
use dally_format::metadata::Footer;
use dally_format::row_copy::Fields;
use dally_format::variant::split_key;
use dally_names::path_text;
use dally_runtime::lock;

use crate::cost::CostModel;
use crate::io::Span;
use crate::profile::SourceProfile;
use crate::projection::Column;

const MOST_KEPT_BYTES: usize = 32 << 20;

/// Tells one content from another: the footer's checksum covers that of every stripe.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Identity {
    pub size: u64,
    pub checksum: u32,
}

/// The bytes that one file, or all those of a data set, may still keep to spare slow requests.
#[derive(Clone)]
pub(crate) struct Allowance(Arc<AtomicUsize>);

impl Allowance {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(bytes.into()))
    }

    fn take(&self, bytes: usize) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok()
    }
}

#[derive(Clone)]
pub(crate) struct FileMetadata {
    /// What errors call the file.
    pub name: String,
    pub profile: SourceProfile,
    pub footer: Arc<Footer>,
    pub layout: Layout,
    pub identity: Identity,
    pub allowance: Allowance,
    /// What came with the footer.
    tail: Span,
    kept: Arc<Kept>,
}

/// What the next scan need not wait for.
#[derive(Default)]
struct Kept {
    /// By remote stripe: its directory, and what guides reads of its row copy.
    stripes: Mutex<HashMap<usize, Extents>>,
    /// The pages of bounds, by their offsets.
    bounds: Mutex<HashMap<u64, Bytes>>,
    row_copy_fields: OnceLock<Arc<Fields>>,
}

impl FileMetadata {
    pub fn new(name: String, profile: SourceProfile, footer: Arc<Footer>) -> Self {
        let (identity, tail, kept) = Default::default();
        let (layout, allowance) = (footer.layout(), Allowance::new(MOST_KEPT_BYTES));
        Self { name, profile, footer, layout, identity, allowance, tail, kept }
    }

    /// The same file, of which `span` needs no read. Its bytes must be Dally's own, and no mapping's.
    pub fn holding(self, span: Span) -> Self {
        Self { tail: span, kept: Arc::default(), ..self }
    }

    /// Without the bytes that came with the footer, unless they are dear and there is room.
    pub fn for_keeping(self) -> Self {
        if self.keeps(self.tail.1.len()) { self } else { Self { tail: Span::default(), ..self } }
    }

    /// Keeps the bytes at some offset of a stripe, if that would spare a slow request.
    pub fn keep(&self, stripe: usize, start: u64, bytes: &[u8]) {
        let range = start..start + bytes.len() as u64;
        if !self.known(stripe).contains(&range) && self.keeps(bytes.len()) {
            let part = (start, Bytes::copy_from_slice(bytes));
            lock(&self.kept.stripes).entry(stripe).or_default().extend([part]);
        }
    }

    /// Keeps a page of bounds, with which the next scan may rule the file out unopened.
    pub fn keep_bounds(&self, start: u64, page: &[u8]) {
        if let Entry::Vacant(unknown) = lock(&self.kept.bounds).entry(start)
            && self.allowance.take(page.len())
        {
            unknown.insert(Bytes::copy_from_slice(page));
        }
    }

    /// A page of bounds that has been kept, or came with the footer.
    pub fn known_bounds(&self, page: &Range<u64>) -> Option<Bytes> {
        let (start, tail) = &self.tail;
        if page.start < *start || page.end - start > tail.len() as u64 {
            return lock(&self.kept.bounds).get(&page.start).cloned();
        }
        let bytes = tail.slice((page.start - start) as usize..(page.end - start) as usize);
        self.keep_bounds(page.start, &bytes);
        Some(bytes)
    }

    /// The fields that a row copy of any stripe has.
    pub fn row_copy_fields(&self) -> Arc<Fields> {
        let fields = || Arc::new(Fields::new(&self.footer.schema, &self.layout));
        self.kept.row_copy_fields.get_or_init(fields).clone()
    }

    fn keeps(&self, bytes: usize) -> bool {
        CostModel(&self.profile).keeps_metadata() && self.allowance.take(bytes)
    }

    /// The bytes of a stripe that need no read.
    pub fn known(&self, stripe: usize) -> Extents {
        let (entry, (start, tail)) = (&self.footer.stripes[stripe], &self.tail);
        let mut extents = lock(&self.kept.stripes).get(&stripe).cloned().unwrap_or_default();
        let (from, to) = (entry.offset.max(*start), entry.offset + entry.length);
        if from < to && to - start <= tail.len() as u64 {
            let bytes = tail.slice((from - start) as usize..(to - start) as usize);
            extents.extend([(from - entry.offset, bytes)]);
        }
        extents
    }

    /// Divides `range` into a start that must be read, and an end that came with the footer.
    pub fn unknown_and_known(&self, range: &Range<u64>) -> (Range<u64>, Bytes) {
        let ((start, tail), costs) = (&self.tail, CostModel(&self.profile));
        let (unknown, tail_bytes) = (range.start..range.start.max(*start), tail.len() as u64);
        let ends_in_tail = unknown.end < range.end && range.end - start <= tail_bytes;
        if !(ends_in_tail && costs.joins_tail(&unknown, tail_bytes)) {
            return (range.clone(), Bytes::new());
        }
        let known = tail.slice((unknown.end - start) as usize..(range.end - start) as usize);
        (unknown, known)
    }

    /// What an index is of, as a writer's options would name it: by position where a name would not do.
    pub fn name_of(&self, subject: &Subject) -> String {
        let Some((column, name, within)) = self.name_in_parts(subject) else {
            return format!("node {}", subject.node);
        };
        let rival = self.footer.schema.column_with_name(&format!("{name}{within}"));
        let is_clear = rival.is_none_or(|(at, _)| at == column);
        format!("{}{within}", if is_clear { name } else { Column::at(column).to_string() })
    }

    /// The position and the name of the column that an index is of, and the text that follows that.
    pub fn name_in_parts(&self, subject: &Subject) -> Option<(usize, String, String)> {
        let schema = &self.footer.schema;
        let path = self.layout.path_to(schema, subject.node)?;
        let (mut siblings, mut steps) = (schema.fields(), Vec::new());
        for (position, Node { field, .. }) in &path {
            let is_alone = siblings.iter().filter(|one| one.name() == field.name()).count() == 1;
            let step = if is_alone { Column::new(field.name()) } else { Column::at(*position) };
            steps.push(step.to_string());
            if let DataType::Struct(fields) = field.data_type() {
                siblings = fields;
            }
        }
        let map = path.last().and_then(|(_, node)| node.map_fields()).zip(subject.key.as_ref());
        let key = match map {
            Some((map, key)) if map.is_variant => {
                let path = split_key(key).and_then(|(path, _)| path_text(path));
                format!(".{}", path.unwrap_or_default())
            }
            Some((map, key)) => format!("[{}]", map.key_type.decode(key)),
            None => String::new(),
        };
        let name = std::mem::take(&mut steps[0]);
        Some((path[0].0, name, steps.join(".") + &key))
    }

    /// Says in which index an error arose.
    pub fn in_index(&self, subject: &Subject, error: Error) -> Error {
        error.context(format!("the index of {}", self.name_of(subject)))
    }

    /// Says in which file and stripe an error arose.
    pub fn locate(&self, stripe: usize, error: Error) -> Error {
        error.context(format!("{}: stripe {stripe}", self.name))
    }
}

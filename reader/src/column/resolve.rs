//! From a bound column to the streams that answer it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_array::{ArrayRef, StringArray, new_null_array};
use arrow_schema::{DataType, Field, FieldRef};
use dally_format::error::{Result, corrupt};
use dally_format::layout::{Node, presence_shape};
use dally_format::metadata::FlatMap;
use dally_format::stream::Stream;
use dally_format::values::{Shape, has_views, mismatch, null_array, slot_bits, weigh, with_nulls};

use super::assembly::{Assembly, Flat, Leaf};
use super::bound::{narrow_along, nullable};
use super::conform::{conform, namesake, restyled};
use super::extracted::Extracted;
use super::flat::Entries;
use super::pages::Pages;
use super::{BoundColumn, Goal, ResolvedColumn};
use crate::file::{FileMetadata, FileView, Origin};
use crate::filter::{Step, follow};
use crate::projection::{Extraction, Narrow, apply, narrowed_field};
use crate::stream_set::StreamSet;

/// Resolves one column. Where a page is not loaded it leaves a placeholder, as the pass will be
/// made again.
pub(super) struct Resolver<'a, 'b> {
    pub pages: &'b mut Pages<'a>,
    pub streams: StreamSet,
    pub flats: Vec<Flat>,
    pub counted_keys: Vec<(Vec<u8>, Stream)>,
    pub goal: &'b Goal,
    pub rows: usize,
    /// About how many bytes the stripe's rows take in Arrow.
    pub bytes: f64,
    /// Whether the nodes' values are to come from the row copy.
    pub is_in_copy: bool,
}

/// How a node is stored in this stripe.
enum Stored {
    Unknown,
    /// As a field of the row copy.
    Copied,
    Plain(Stream),
    Flat(Stream, Box<FlatMap>),
}

pub(super) fn nulls(field: &Field) -> Result<Assembly> {
    null_array(with_nulls(field).data_type(), 1).map(Assembly::Constant)
}

/// A column that the file does not store, in a stripe that starts at `first_row`.
pub(super) fn synthetic(
    view: &FileView,
    first_row: u64,
    column: &BoundColumn,
) -> Result<ResolvedColumn> {
    let constant = || match view.origin(column.index) {
        Origin::Constant(value) => value,
        Origin::Stored(_) => unreachable!("the file does not store it"),
    };
    let name = || -> ArrayRef { Arc::new(StringArray::from(vec![&*view.label])) };
    let output = |value| conform(value, column.output().data_type()).map(Assembly::Constant);
    let assembly = match &column.goal {
        // A value that cannot be cast is an error only in a row that is read.
        Goal::Narrowed(Narrow::Value(extraction)) => {
            let inner = (Assembly::Constant(constant()), extraction.steps.clone());
            extracted(inner, extraction, &column.output())?
        }
        Goal::Narrowed(narrow) => output(apply(&constant(), narrow)?)?,
        Goal::Along(steps) | Goal::Keys(steps, _) => {
            Assembly::Constant(follow(&constant(), steps)?)
        }
        Goal::RowNumbers => Assembly::RowNumbers(first_row),
        Goal::FileNames => output(name())?,
    };
    let value_bytes =
        if let Assembly::Constant(value) = &assembly { weigh(value, 0..1) } else { 0 };
    let row_bytes = column.slot_bytes.max(value_bytes as f64);
    let (index, field, assembly) = (column.index, column.field.clone(), Arc::new(assembly));
    let (steps, streams, counted_keys, flats) = Default::default();
    Ok(ResolvedColumn {
        index,
        field,
        first_row,
        steps,
        row_bytes,
        streams,
        counted_keys,
        assembly,
        flats,
    })
}

/// The `output` of an extraction, from a stored value and the steps that are left from there.
fn extracted(
    (inner, steps): (Assembly, Vec<Step>),
    extraction: &Arc<Extraction>,
    output: &Field,
) -> Result<Assembly> {
    if matches!(&inner, Assembly::Constant(value) if value.logical_null_count() > 0) {
        return nulls(output);
    }
    let (extraction, to) = (extraction.clone(), output.data_type().clone());
    Ok(Assembly::Extracted(
        Extracted { inner, steps, extraction, to, entries: OnceLock::new() }.into(),
    ))
}

/// What `narrow` keeps of `inner`, once that has the type of `field`, with the type of `output`.
fn converted(
    inner: Assembly,
    (field, narrow): (&FieldRef, &Narrow),
    output: &FieldRef,
) -> Assembly {
    let convert = |inner, to: &FieldRef, narrow| Assembly::Converted {
        inner: Box::new(inner),
        to: to.data_type().clone(),
        narrow,
    };
    let converted = convert(inner, field, narrow.clone());
    let has_type = narrowed_field(field, narrow).data_type() == output.data_type();
    if has_type { converted } else { convert(converted, output, Narrow::Whole) }
}

/// About how many bytes a stream's values take in an array that has a slot for each of its rows.
pub(super) fn stream_bytes(stream: &Stream, data_type: &DataType) -> f64 {
    array_bytes([stream.rows, stream.nulls, stream.weight].map(f64::from), data_type)
}

/// The same, from the rows, the nulls among them and the weight.
pub(super) fn array_bytes([rows, nulls, weight]: [f64; 3], data_type: &DataType) -> f64 {
    let slot = slot_bits(data_type) as f64 / 8.0;
    let wider_offsets = match data_type {
        DataType::Utf8View | DataType::BinaryView => 12.0,
        DataType::LargeUtf8 | DataType::LargeBinary | DataType::LargeList(_) => 4.0,
        _ => 0.0,
    };
    // The weight leaves out the nulls within a value, such as those of a struct's fields.
    (weight + (rows - nulls) * wider_offsets).max((rows - nulls) * slot) + nulls * slot
}

impl<'a, 'b> Resolver<'a, 'b> {
    pub fn new(pages: &'b mut Pages<'a>, rows: usize, goal: &'b Goal) -> Self {
        let (streams, flats, counted_keys) = Default::default();
        Self { pages, streams, flats, counted_keys, goal, rows, bytes: 0.0, is_in_copy: false }
    }

    /// `column`, whose values are in the file's column with the index `stored`, in a stripe that starts
    /// at `first_row`.
    pub fn column(
        mut self,
        file: &FileMetadata,
        (stored, first_row): (usize, u64),
        column: &BoundColumn,
    ) -> Result<ResolvedColumn> {
        let (node, field) = (file.layout.column(&file.footer.schema, stored), &column.field);
        let (assembly, steps) = match self.goal {
            Goal::Narrowed(Narrow::Value(extraction)) => {
                (self.value(&node, (field, extraction), &column.output())?, Vec::new())
            }
            Goal::Narrowed(narrow) => {
                (self.narrowed(&node, (field, narrow), &column.output())?, Vec::new())
            }
            Goal::Along(steps) | Goal::Keys(steps, _) => self.along(&node, field, steps)?,
            Goal::RowNumbers | Goal::FileNames => unreachable!("no file stores these"),
        };
        let row_bytes = (self.bytes / self.rows as f64).max(column.slot_bytes);
        let (index, field, assembly) = (column.index, field.clone(), Arc::new(assembly));
        let Self { streams, counted_keys, flats, .. } = self;
        Ok(ResolvedColumn {
            index,
            field,
            first_row,
            steps,
            row_bytes,
            streams,
            counted_keys,
            assembly,
            flats,
        })
    }

    fn stored(&mut self, node: &Node) -> Result<Stored> {
        if self.is_in_copy {
            return Ok(Stored::Copied);
        }
        let Some(page) = self.pages.node(node.number)? else { return Ok(Stored::Unknown) };
        let stream = page.stream(node.number)?;
        let is_map = matches!(node.field.data_type(), DataType::Map(..));
        Ok(match is_map.then(|| page.flat_map(node.number)).transpose()?.flatten() {
            Some(map) if map.is_variant != node.is_variant() => {
                return Err(corrupt("a stripe and its schema disagree on what is a Variant"));
            }
            Some(map) => Stored::Flat(stream, Box::new(map)),
            None => Stored::Plain(stream),
        })
    }

    /// The stream of a struct or a flat map, which has none if no row is missing.
    pub fn presence(&mut self, node: &Node, stream: Stream) -> Result<Option<usize>> {
        if stream.exists() && !node.has_gaps {
            return Err(corrupt("a field that is not nullable has nulls"));
        }
        Ok(stream.exists().then(|| self.streams.add(stream, &Arc::new(presence_shape()))))
    }

    /// The values of the dictionary types within `node`.
    pub fn dictionaries(&mut self, node: &Node) -> Result<Range<usize>> {
        let first = self.streams.dictionaries.len();
        for (number, field) in node.dictionaries() {
            let Some(page) = self.pages.node(number)? else { continue };
            let index = self.streams.add(page.dictionary(number)?, &Arc::new(Shape::of(&field)));
            self.streams.dictionaries.push((index, field));
        }
        Ok(first..self.streams.dictionaries.len())
    }

    /// Has the strings of an output's stream decoded as codes, where that spares copies.
    pub fn code_text(&mut self, stream: usize, stored: &DataType, output: &DataType) {
        let is_output = matches!(self.goal, Goal::Narrowed(_));
        if is_output
            && self.streams.coded.last() != Some(&stream)
            && self.streams.shape(stream).has_bytes()
            && (stored != output || has_views(output))
        {
            self.streams.coded.push(stream);
        }
    }

    fn leaf(&mut self, node: &Node, field: FieldRef, stream: Stream) -> Result<Assembly> {
        if !stream.exists() {
            return Err(corrupt("a column has no stream"));
        }
        self.bytes += stream_bytes(&stream, node.field.data_type());
        let stream = self.streams.add(stream, &Arc::new(node.shape()));
        self.leaf_of(node, field, stream)
    }

    fn leaf_of(&mut self, node: &Node, field: FieldRef, stream: usize) -> Result<Assembly> {
        self.code_text(stream, node.field.data_type(), field.data_type());
        Ok(Assembly::Leaf(Leaf { field, stream, dictionaries: self.dictionaries(node)? }))
    }

    /// A stream that stands for the row copy's field of `node`.
    fn copied(&mut self, node: &Node, shape: Shape) -> usize {
        let entry = Stream { rows: self.rows as u32, ..Stream::default() };
        let stream = self.streams.add(entry, &Arc::new(shape));
        self.streams.copied.push((stream, node.number));
        stream
    }

    /// What an extraction makes of `node`, which the scan knows as `field`, with the type of `output`.
    fn value(
        &mut self,
        node: &Node,
        (field, extraction): (&FieldRef, &Arc<Extraction>),
        output: &FieldRef,
    ) -> Result<Assembly> {
        let (inner, steps) = self.along(node, field, &extraction.steps)?;
        let own = extraction.field.data_type();
        match inner {
            Assembly::Leaf(leaf)
                if steps.is_empty()
                    && leaf.field.data_type() == own
                    && extraction.casts.iter().all(|cast| cast.to == *own) =>
            {
                self.code_text(leaf.stream, own, output.data_type());
                Ok(Assembly::Leaf(Leaf { field: output.clone(), ..leaf }))
            }
            inner => extracted((inner, steps), extraction, output),
        }
    }

    /// What `narrow` keeps of `node`, which the scan knows as `field`, with the type of `output`.
    fn narrowed(
        &mut self,
        node: &Node,
        (field, narrow): (&FieldRef, &Narrow),
        output: &FieldRef,
    ) -> Result<Assembly> {
        if let Narrow::Values { keys, part } = narrow {
            let whole = narrowed_field(field, keys);
            let inner = self.narrowed(node, (field, keys), &whole)?;
            return Ok(converted(inner, (&whole, &keys.then_values(part)), output));
        }
        let node = &restyled(node, field);
        let stored = self.stored(node)?;
        if let (Some(children), DataType::Struct(fields)) = (node.children(), field.data_type()) {
            let presence = match stored {
                Stored::Plain(stream) => self.presence(node, stream)?,
                Stored::Copied if node.has_gaps => Some(self.copied(node, presence_shape())),
                _ => None,
            };
            let all = || (0..fields.len()).map(|index| (index, Narrow::Whole)).collect();
            let kept = if let Narrow::Fields(kept) = narrow { kept.clone() } else { all() };
            let DataType::Struct(outputs) = output.data_type() else { mismatch() };
            let child = |((index, narrow), output): (&(usize, Narrow), &FieldRef)| match namesake(
                &children, fields, *index,
            ) {
                Some(child) => self.narrowed(child, (&fields[*index], narrow), output),
                None => nulls(output),
            };
            let children = kept.iter().zip(outputs).map(child).collect::<Result<_>>()?;
            return Ok(Assembly::Struct { field: output.clone(), presence, children });
        }
        let is_direct = node.field.data_type() == field.data_type()
            && (*narrow == Narrow::Whole || matches!(stored, Stored::Flat(..)));
        let own = match is_direct && output.data_type() != node.field.data_type() {
            true => Arc::new(Field::clone(&node.field).with_data_type(output.data_type().clone())),
            false => node.field.clone(),
        };
        let inner = match (stored, narrow) {
            (Stored::Unknown, _) => {
                return Ok(Assembly::Constant(new_null_array(&DataType::Null, 1)));
            }
            (Stored::Plain(stream), _) => self.leaf(node, own, stream)?,
            (Stored::Copied, _) => {
                let stream = self.copied(node, node.shape());
                self.leaf_of(node, own, stream)?
            }
            (Stored::Flat(stream, map), Narrow::Keys { keys, as_struct: true }) if is_direct => {
                self.key_struct(node, stream, &map, keys, output.clone())?
            }
            (Stored::Flat(stream, map), _) => {
                let entries = match narrow {
                    Narrow::Keys { keys, as_struct: true } => Entries::Firsts(keys),
                    Narrow::Keys { keys, .. } => Entries::InOrder(keys),
                    Narrow::Matching(patterns) => {
                        let patterns = patterns.clone();
                        Entries::Matching(Arc::new(move |key| patterns.matches(key)))
                    }
                    _ if matches!(self.goal, Goal::Keys(..)) && is_direct => Entries::Overflow,
                    _ => Entries::All,
                };
                self.flat(node, own, stream, &map, entries)?
            }
        };
        Ok(if is_direct { inner } else { converted(inner, (field, narrow), output) })
    }

    /// The nearest stored value to the end of `steps`, and the steps from there.
    fn along(
        &mut self,
        node: &Node,
        field: &FieldRef,
        steps: &[Step],
    ) -> Result<(Assembly, Vec<Step>)> {
        let node = &restyled(node, field);
        if let (Some(children), DataType::Struct(fields), [Step::Field(index), rest @ ..]) =
            (node.children(), field.data_type(), steps)
        {
            // A field's stream has gaps for the structs around it too.
            return match namesake(&children, fields, *index) {
                Some(child) => {
                    let child = Node { field: nullable(&child.field), ..child.clone() };
                    self.along(&child, &nullable(&fields[*index]), rest)
                }
                None => Ok((nulls(&fields[*index])?, rest.to_vec())),
            };
        }
        if let (true, [Step::Variant(read)]) = (node.is_variant(), steps) {
            return match self.stored(node)? {
                Stored::Flat(presence, map) => self.path(node, (presence, &map), read),
                _ => {
                    let own = &nullable(&node.field);
                    Ok((self.narrowed(node, (own, &Narrow::Whole), own)?, steps.to_vec()))
                }
            };
        }
        let is_same = node.field.data_type() == field.data_type();
        match self.stored(node)? {
            Stored::Flat(stream, map) if is_same => {
                if let Some(found) = self.one_key(node, stream, &map, steps)? {
                    return Ok(found);
                }
            }
            Stored::Plain(stream) if node.children().is_none() => {
                let assembly = if is_same {
                    self.leaf(node, with_nulls(&node.field).into(), stream)?
                } else {
                    self.narrowed(node, (field, &Narrow::Whole), field)?
                };
                return Ok((assembly, steps.to_vec()));
            }
            _ => {}
        }
        let (narrow, steps) = narrow_along(field.data_type(), steps);
        Ok((self.narrowed(node, (field, &narrow), &narrowed_field(field, &narrow))?, steps))
    }
}

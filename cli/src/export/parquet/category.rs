//! Writes a dictionary of text or bytes as the dictionary page of its column.
//!
//! pyarrow and pandas take a category's values and their order from that page. The `parquet` crate
//! would fill it with the values that occur, as they first occur. So the crate is given the keys as
//! a plain integer column, from which it makes pages with the right levels for nulls and lists.
//! When the row group ends, each page's keys are packed as dictionary indices.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_schema::{DataType, Field};
use bytes::Bytes;
use indexmap::IndexSet;
use parquet::arrow::arrow_writer::ArrowColumnChunk;
use parquet::basic::{Encoding, PageType, SortOrder, Type as PhysicalType};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{
    SerializedFileWriter, SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite,
};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor, Type};

use crate::dictionary::{Merged, cast_strictly};

/// Longer values are not worth a place in the footer.
const MOST_BOUND_BYTES: usize = 256;

pub fn is_category(data_type: &DataType) -> bool {
    use DataType::*;
    let Dictionary(_, values) = data_type else { return false };
    matches!(**values, Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView)
}

/// The field of a category's keys, and any other as it is.
pub fn as_keys(leaf: &Field) -> Field {
    match is_category(leaf.data_type()) {
        true => Field::new(leaf.name(), DataType::UInt32, leaf.is_nullable()),
        false => leaf.clone(),
    }
}

/// The keys of `array` into `merged`. A page has no null, so the key of a null value is null.
pub fn keys(merged: &mut Merged, array: &ArrayRef) -> Result<ArrayRef> {
    let keys = merged.add(array)?.as_primitive::<UInt32Type>().values().clone();
    Ok(Arc::new(UInt32Array::new(keys, array.logical_nulls())))
}

/// Adds to `group` the column whose `keys` point into `merged`.
pub fn append<W: Write + Send>(
    keys: ArrowColumnChunk,
    merged: &Merged,
    column: ColumnDescPtr,
    group: &mut SerializedRowGroupWriter<'_, W>,
) -> Result<()> {
    let values = merged.values(&DataType::LargeBinary)?;
    let values = cast_strictly(&values, &DataType::LargeBinary)?;
    // pyarrow misreads a page that has a value twice.
    let mut entries = IndexSet::new();
    let indices = values.as_binary::<i64>().iter();
    let indices: Vec<_> =
        indices.map(|value| value.map_or(0, |v| entries.insert_full(v).0)).collect();

    let ColumnCloseResult { rows_written, metadata, mut offset_index, .. } = keys.close().clone();
    let mut sink = TrackedWrite::new(Vec::new());
    let mut writer = SerializedPageWriter::new(&mut sink);
    let (buf, size) = compress(&plain(&entries)?)?;
    let num_values = entries.len().try_into()?;
    let page =
        Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false };
    let dictionary = writer.write_page(CompressedPage::new(page, size))?;

    let (mut is_used, mut written) = (vec![false; entries.len()], Vec::new());
    for page in pages(keys)? {
        let page = page?;
        let (levels, keys) = split_levels(page.buffer(), &column).context("a page is too short")?;
        let keys = keys.as_chunks().0.iter().map(|key| indices[u32::from_le_bytes(*key) as usize]);
        let mut body = levels.to_vec();
        pack(keys.inspect(|&index| is_used[index] = true), entries.len(), &mut body);
        let (buf, size) = compress(&body)?;
        let page = Page::DataPage {
            buf,
            num_values: page.num_values(),
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        written.push(writer.write_page(CompressedPage::new(page, size))?);
    }
    let locations = offset_index.iter_mut().flat_map(|index| &mut index.page_locations);
    for (location, page) in locations.zip(&written) {
        location.offset = page.offset.try_into()?;
        location.compressed_page_size = page.compressed_size.try_into()?;
    }

    let used = entries.iter().zip(is_used).filter_map(|(value, is_used)| is_used.then_some(*value));
    let nulls = metadata.statistics().and_then(Statistics::null_count_opt);
    let count = |page_type, encoding, count| PageEncodingStats { page_type, encoding, count };
    let uncompressed = written.iter().chain([&dictionary]).map(|page| page.uncompressed_size);
    let bytes = Bytes::from(sink.into_inner()?);
    let metadata = ColumnChunkMetaData::builder(column.clone())
        .set_compression_codec(metadata.compression_codec())
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
        .set_page_encoding_stats(vec![
            count(PageType::DICTIONARY_PAGE, Encoding::PLAIN, 1),
            count(PageType::DATA_PAGE, Encoding::RLE_DICTIONARY, written.len().try_into()?),
        ])
        .set_num_values(metadata.num_values())
        .set_total_compressed_size(bytes.len().try_into()?)
        .set_total_uncompressed_size(uncompressed.sum::<usize>().try_into()?)
        .set_dictionary_page_offset(Some(0))
        .set_data_page_offset(dictionary.compressed_size.try_into()?)
        .set_statistics(statistics(used.collect(), nulls, &column))
        .build()?;
    let chunk = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index,
    };
    Ok(group.append_column(&bytes, chunk)?)
}

/// A chunk gives up its bytes only to a file, so this writes a file of one column and reads it.
fn pages(mut chunk: ArrowColumnChunk) -> Result<SerializedPageReader<Bytes>> {
    let column = Type::primitive_type_builder("keys", PhysicalType::INT32).build()?;
    let root = Type::group_type_builder("root").with_fields(vec![column.into()]).build()?;
    let mut file = SerializedFileWriter::new(Vec::new(), root.into(), Default::default())?;
    let close = chunk.close_mut();
    close.metadata = ColumnChunkMetaData::builder(file.schema_descr().column(0))
        .set_compression_codec(close.metadata.compression_codec())
        .set_total_compressed_size(close.metadata.compressed_size())
        .build()?;
    (close.column_index, close.offset_index) = (None, None);
    let mut group = file.next_row_group()?;
    chunk.append_to_row_group(&mut group)?;
    let group = group.close()?;
    let bytes = Arc::new(Bytes::from(file.into_inner()?));
    Ok(SerializedPageReader::new(bytes, group.column(0), group.num_rows().try_into()?, None)?)
}

/// A page starts with each kind of levels that its column has, after their length.
fn split_levels<'a>(page: &'a [u8], column: &ColumnDescriptor) -> Option<(&'a [u8], &'a [u8])> {
    let mut end = 0;
    for _ in [column.max_rep_level(), column.max_def_level()].iter().filter(|&&most| most > 0) {
        end += 4 + u32::from_le_bytes(*page.get(end..)?.first_chunk()?) as usize;
    }
    page.split_at_checked(end)
}

fn plain(values: &IndexSet<&[u8]>) -> Result<Vec<u8>> {
    let mut page = Vec::new();
    for value in values {
        page.extend(u32::try_from(value.len())?.to_le_bytes());
        page.extend(*value);
    }
    Ok(page)
}

/// Writes indices below `count` as their width in bits and one bit-packed run of groups of eight.
fn pack(indices: impl ExactSizeIterator<Item = usize>, count: usize, out: &mut Vec<u8>) {
    let (width, groups) = (count.max(2).next_power_of_two().ilog2(), indices.len().div_ceil(8));
    out.push(width as u8);
    if groups == 0 {
        return;
    }
    let mut header = groups << 1 | 1;
    while header >= 0x80 {
        out.push(header as u8 | 0x80);
        header >>= 7;
    }
    out.push(header as u8);
    let (mut pending, mut bits) = (0u64, 0);
    for index in indices.chain([0; 7]).take(8 * groups) {
        pending |= (index as u64) << bits;
        bits += width;
        while bits >= 8 {
            out.push(pending as u8);
            (pending, bits) = (pending >> 8, bits - 8);
        }
    }
}

/// The bytes of a page, and their size before compression.
fn compress(page: &[u8]) -> Result<(Bytes, usize)> {
    Ok((zstd::bulk::compress(page, 1)?.into(), page.len()))
}

fn statistics(used: Vec<&[u8]>, nulls: Option<u64>, column: &ColumnDescriptor) -> Statistics {
    let bounds = used.iter().min().zip(used.iter().max()).filter(|(min, max)| {
        column.sort_order() == SortOrder::UNSIGNED && min.len().max(max.len()) <= MOST_BOUND_BYTES
    });
    let (min, max) = bounds.map(|(min, max)| (min.to_vec().into(), max.to_vec().into())).unzip();
    Statistics::byte_array(min, max, None, nulls, false)
}

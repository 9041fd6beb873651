//! The report for people.

use std::cmp::Reverse;
use std::slice;

use dally::internal::inspect::{FieldContents, KeyContents, Stored};

use super::{Report, Sum, sorted_keys};
use crate::terminal::{printable, shorten};
use crate::units::{count, counted, share, size};
use crate::view::grid::{Grid, bar};
use crate::view::types::type_of;

/// Of keys, stripes and the like, unless all are asked for.
const FEW: usize = 8;
const METADATA_WIDTH: usize = 100;

impl Report {
    pub fn text(&self, all: bool) -> String {
        let (files, most) = (&self.contents.files, if all { usize::MAX } else { FEW });
        let total = Sum::of(files);
        let title = format!(
            "{}: {}, {}, {}, {}",
            match &files[..] {
                [file] => printable(&file.name).into(),
                _ => counted(files.len() as u64, "file"),
            },
            counted(total.rows, "row"),
            counted(self.schema.fields().len() as u64, "column"),
            counted(total.stripes, "stripe"),
            size(total.bytes),
        );
        let mut parts = vec![title, self.schema_text(), self.sizes_text(total, most)];
        parts.extend((total.stripes > 0).then(|| self.pieces_text(most)));
        parts.extend(self.partitions_text(most));
        parts.extend(self.metadata_text(all));
        parts.join("\n\n")
    }

    fn schema_text(&self) -> String {
        let mut grid = Grid::new(["column", "type"]);
        for field in self.schema.fields() {
            let rule = if field.is_nullable() { "" } else { " not null" };
            grid.push([field.name(), &(type_of(field) + rule)]);
        }
        grid.to_string()
    }

    fn sizes_text(&self, total: Sum, most_keys: usize) -> String {
        let grid = Grid::new(["column or key", ">size", "", ">coverage", "encodings"]);
        let mut sizes = Sizes { grid, total, most_keys };
        sizes.add_fields(&self.contents.columns, "");
        let mut data: u64 = self.contents.columns.iter().map(|column| column.stored.bytes).sum();
        let indexes =
            self.contents.indexes.iter().map(|(of, own)| (format!("(index of {of})"), own));
        for (name, own) in
            [("(row copy)".into(), &self.contents.row_copy)].into_iter().chain(indexes)
        {
            if own.rows > 0 {
                sizes.add(
                    &name,
                    Some(&Stored { bytes: own.bytes, ..Stored::default() }),
                    Some(own.rows),
                );
                data += own.bytes;
            }
        }
        let rest = Stored { bytes: total.bytes.saturating_sub(data), ..Stored::default() };
        sizes.add("(metadata)", Some(&rest), None);
        sizes.grid.to_string()
    }

    /// The stripes of one file, or else the files.
    fn pieces_text(&self, most: usize) -> String {
        let files = &self.contents.files;
        let [file] = &files[..] else {
            let sums = files.iter().map(|file| (file.name.clone(), Sum::of(slice::from_ref(file))));
            return sums_text("file", sums, most);
        };
        let mut grid = Grid::new([">stripe", ">rows", ">size"]);
        for (number, (stripe, _)) in file.stripes.iter().enumerate().take(most) {
            grid.push([&number.to_string(), &count(stripe.rows.into()), &size(stripe.length)]);
        }
        format!("{grid}{}", more(file.stripes.len(), most, "stripe"))
    }

    fn partitions_text(&self, most: usize) -> Option<String> {
        let (rule, sums) = self.partitions()?;
        let by = match rule.keys() {
            [] => "by ids that the writer gave".into(),
            keys => format!("by the hash of {}", printable(&keys.join(", "))),
        };
        let title = counted(sums.len() as u64, "partition");
        let sums = sums.into_iter().enumerate().map(|(number, sum)| (number.to_string(), sum));
        Some(format!("{title}, {by}:\n{}", sums_text("partition", sums, most)))
    }

    fn metadata_text(&self, all: bool) -> Option<String> {
        let own = self.schema.metadata().iter().map(|(key, value)| (key.clone(), value));
        let of_fields = self.schema.fields().iter().flat_map(|field| {
            field.metadata().iter().map(|(key, value)| (format!("{}: {key}", field.name()), value))
        });
        let (pairs, mut grid) =
            (Vec::from_iter(own.chain(of_fields)), Grid::new(["metadata", "value"]));
        let (most, width) = if all { (usize::MAX, usize::MAX) } else { (FEW, METADATA_WIDTH) };
        for (key, value) in pairs.iter().take(most) {
            grid.push([key, &shorten(value, width)]);
        }
        (!pairs.is_empty()).then(|| format!("{grid}{}", more(pairs.len(), most, "key")))
    }
}

fn sums_text(
    noun: &str,
    sums: impl ExactSizeIterator<Item = (String, Sum)>,
    most: usize,
) -> String {
    let (mut grid, total) = (Grid::new([noun, ">rows", ">size", ">stripes"]), sums.len());
    for (name, sum) in sums.take(most) {
        grid.push([&name, &count(sum.rows), &size(sum.bytes), &count(sum.stripes)]);
    }
    format!("{grid}{}", more(total, most, noun))
}

fn more(total: usize, shown: usize, noun: &str) -> String {
    match total.saturating_sub(shown) {
        0 => String::new(),
        rest => {
            format!("\nand {}; --all lists them", counted(rest as u64, &format!("more {noun}")))
        }
    }
}

struct Sizes {
    grid: Grid<5>,
    total: Sum,
    most_keys: usize,
}

impl Sizes {
    fn add(&mut self, name: &str, stored: Option<&Stored>, rows: Option<u64>) {
        let coverage = rows.map(|rows| share(rows, self.total.rows)).unwrap_or_default();
        let Some(Stored { bytes, encodings }) = stored else {
            return self.grid.push([name, "shared", "", &coverage, ""]);
        };
        let encodings = Vec::from_iter(encodings.iter().copied()).join(", ");
        self.grid.push([
            name,
            &size(*bytes),
            &bar(*bytes, self.total.bytes),
            &coverage,
            &encodings,
        ]);
    }

    fn add_fields(&mut self, fields: &[FieldContents], indent: &str) {
        let (mut fields, inner) = (Vec::from_iter(fields), format!("{indent}  "));
        fields.sort_by_key(|field| Reverse(field.stored.bytes));
        for field in fields {
            self.add(&format!("{indent}{}", field.field.name()), Some(&field.stored), field.rows);
            self.add_fields(&field.fields, &inner);
            self.add_keys(field, &inner);
        }
    }

    fn add_keys(&mut self, map: &FieldContents, indent: &str) {
        let keys = sorted_keys(map);
        let (shown, rest) = keys.split_at(keys.len().min(self.most_keys));
        for ((key, variant_type), KeyContents { rows, stored }) in shown {
            let name = match variant_type {
                Some(own) => format!("{indent}{} ({own})", crate::view::path(key)),
                None => format!("{indent}[{key}]"),
            };
            self.add(&name, stored.as_ref(), Some(*rows));
        }
        if !rest.is_empty() {
            let bytes = rest.iter().flat_map(|(_, key)| &key.stored).map(|own| own.bytes).sum();
            let stored = (bytes > 0).then(|| Stored { bytes, ..Stored::default() });
            let name = format!("{indent}({})", counted(rest.len() as u64, "more key"));
            self.add(&name, stored.as_ref(), None);
        }
        if map.overflow.bytes > 0 && keys.iter().any(|(_, key)| key.stored.is_some()) {
            self.add(&format!("{indent}(shared by rare keys)"), Some(&map.overflow), None);
        }
    }
}

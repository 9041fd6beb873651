//! Datasets as files.

use dally::arrow::array::RecordBatch;
use dally::arrow::datatypes::SchemaRef;
use dally::{Bytes, MapLayout, Table, WriteOptions, Writer};

use super::filter::is_ordered;
use super::paths::{Path, flat_maps, has_plain_keys, map_key};
use super::{Dataset, Random};

pub const LAYOUTS: [MapLayout; 3] = [MapLayout::Auto, MapLayout::Flat, MapLayout::Plain];

pub fn stripes_of(rows: usize) -> WriteOptions {
    WriteOptions::default().stripe_rows(rows)
}

pub fn write_batches(
    schema: &SchemaRef,
    batches: impl IntoIterator<Item = RecordBatch>,
    options: WriteOptions,
) -> Bytes {
    let mut writer = Writer::new(Vec::new(), schema.clone(), options).unwrap();
    batches.into_iter().for_each(|batch| writer.write(&batch).unwrap());
    writer.finish().unwrap().into()
}

impl Dataset {
    pub fn file(&self, options: WriteOptions) -> Bytes {
        write_batches(&self.schema, self.batches.clone(), options)
    }

    pub fn table(&self, options: WriteOptions) -> Table {
        Table::from_bytes(self.file(options)).unwrap()
    }

    /// One table for each layout of maps.
    pub fn tables(&self, stripe_rows: usize) -> [Table; 3] {
        LAYOUTS.map(|layout| self.table(stripes_of(stripe_rows).maps(layout)))
    }

    /// The file under random options, with some stripes ended by hand.
    pub fn random_file(&self, random: &mut Random) -> Bytes {
        let count = random.pick(&[0, 0, 3]);
        let indexed = self.indexable_paths(random, count).into_iter();
        let options = WriteOptions::default().index(indexed.map(|path| path.expr().to_string()));
        let options = options.row_copy(random.chance(0.3));
        self.random_file_from(random, options)
    }

    /// Those of `count` random paths that a writer agrees to index.
    pub fn indexable_paths(&self, random: &mut Random, count: usize) -> Vec<Path> {
        let is_accepted = |path: &Path| {
            let options = WriteOptions::default().index([path.expr().to_string()]);
            (is_ordered(&path.data_type) || has_plain_keys(&path.data_type))
                && Writer::new(std::io::sink(), self.schema.clone(), options).is_ok()
        };
        let count = if self.columns.is_empty() { 0 } else { count };
        (0..count).map(|_| Path::random(random, self)).filter(is_accepted).collect()
    }

    /// As [`Self::random_file`], with the other options of `base`.
    pub fn random_file_from(&self, random: &mut Random, base: WriteOptions) -> Bytes {
        let shortest = 1 + self.rows / 12;
        let any_length = random.range(shortest..=shortest + self.rows);
        let mut options = base
            .stripe_rows(random.pick(&[shortest, any_length, any_length, 1 << 17]))
            .maps(random.pick(&LAYOUTS))
            .compact(random.chance(0.3))
            .threads(random.pick(&[1, 1, 3]));
        if random.chance(0.1) {
            options = options.memory(1 << 20);
        }
        for map in flat_maps(self) {
            if random.chance(0.2) {
                let keys = map.some_keys(random, self, 4);
                options = options.key_group(map.to_string(), keys.iter().map(map_key));
            }
        }
        println!("{} rows of {}\n{options:?}", self.rows, self.schema);
        let mut writer = Writer::new(Vec::new(), self.schema.clone(), options).unwrap();
        for batch in &self.batches {
            writer.write(batch).unwrap();
            if random.chance(0.05) {
                writer.end_stripe().unwrap();
            }
        }
        writer.finish().unwrap().into()
    }
}

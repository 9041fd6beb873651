//! What the files of a data set are like.

use std::fs;
use std::sync::Arc;

use dally::arrow::array::{RecordBatch, RecordBatchIterator};
use dally::arrow::datatypes::{DataType, Field, Schema};
use dally::internal::{inspect, stripe_ranges};
use dally::{Column, Expr, NewRows, Table};

use super::Place;
use super::changes::start;
use super::model::{Model, batch_of, integers, reader};
use crate::support::types::Types;
use crate::support::write::{stripes_of, write_batches};
use crate::support::{Dataset, Rows, for_seeds, sql};

fn tables(place: &Place) -> Vec<Table> {
    place.latest().files().map(|path| Table::open(path).unwrap()).collect()
}

fn has_row_copy(table: &Table) -> bool {
    table.scan().explain().unwrap().row_copy().is_some()
}

#[test]
fn rows_of_any_type_come_back_from_partitions_and_from_a_compaction() {
    for_seeds(30, |random| {
        let (schema, place) = (Types { random, repeat_names: false }.schema(3), Place::on_disk());
        let (data, mut days) = (Dataset::random(random, schema, 60), (0..3).cycle());
        let with_days = |batch: &RecordBatch| {
            let day = Arc::new(Field::new("day", DataType::Int64, true));
            let schema = Schema::new([&data.schema.fields()[..], &[day]].concat());
            let days = integers(days.by_ref().take(batch.num_rows()));
            RecordBatch::try_new(schema.into(), [batch.columns(), &[days]].concat()).unwrap()
        };
        let batches = Vec::from_iter(data.batches.iter().map(with_days));
        let set = place.handle().partition_by(["day"]).memory(random.pick(&[1 << 14, 1 << 26]));
        for _ in 0..2 {
            set.append(RecordBatchIterator::new(
                batches.iter().cloned().map(Ok),
                batches[0].schema(),
            ))
            .unwrap();
        }
        for version in [2, set.compact().unwrap()] {
            let scan = place.version(version).unwrap().scan().filter(sql("day = 1"));
            let found = Rows::read(&scan.select((0..data.columns.len()).map(Column::at))).unwrap();
            found.assert_is(&data.all().take((1..60).step_by(3).cycle().take(40)), "a partition");
        }
    });
}

#[test]
fn values_of_each_type_of_partition_find_their_rows() {
    use dally::arrow::datatypes::{DataType::*, TimeUnit::*};
    let text = Dictionary(Int8.into(), Utf8.into());
    let zoned = Timestamp(Millisecond, Some("+02:00".into()));
    for data_type in
        [Int8, UInt64, Boolean, Decimal128(9, 2), Date32, Timestamp(Nanosecond, None), zoned, text]
    {
        let values =
            arrow_cast::cast(&integers([Some(0), None, Some(77), Some(0)]), &data_type).unwrap();
        let (place, batch) = (Place::on_disk(), batch_of([("p q", values.clone())]));
        place.handle().partition_by(["p q"]).append(reader(batch)).unwrap();
        let counts = [0, 1, 2].map(|row| {
            let filter = Expr::column("p q")
                .is_not_distinct_from(Expr::scalar(&values.slice(row, 1)).unwrap());
            let scan = place.latest().scan().filter(filter);
            (scan.count().unwrap(), scan.explain().unwrap().pruned().files())
        });
        assert_eq!(counts, [(2, 2), (1, 2), (1, 2)], "{data_type}");
    }
}

#[test]
fn files_roll_by_size_and_are_joined_again() {
    let (place, rows) = (Place::on_disk(), Model::of(0..400, 1));
    let set = place.handle().tune(|options| options.stripe_rows(10));
    set.clone().file_bytes(4000).append(rows.reader()).unwrap();
    let sizes =
        Vec::from_iter(place.latest().files().map(|path| fs::metadata(path).unwrap().len()));
    assert!(
        sizes.len() > 3 && sizes[..sizes.len() - 1].iter().all(|size| (4000..8000).contains(size))
    );
    assert_eq!(place.handle().file_bytes(4000).compact().unwrap(), 1);
    assert_eq!((place.handle().compact().unwrap(), place.handle().compact().unwrap()), (2, 2));
    assert!(matches!(&tables(&place)[..], [table] if table.num_stripes() == 1));
    assert_eq!(place.rows(), rows);

    set.overwrite(rows.reader(), sql("true")).unwrap();
    assert_eq!((tables(&place)[0].num_stripes(), place.handle().compact().unwrap()), (40, 4));
    assert_eq!((tables(&place)[0].num_stripes(), place.rows()), (1, rows));
}

#[test]
fn the_stripes_of_a_file_are_copied_where_they_lie_in_one_partition() {
    let (place, rows) = (Place::on_disk(), Model::of(0..20, 2).by_day());
    let options = stripes_of(4).compact(true).index(["id"]);
    let file = write_batches(&rows.batch().schema(), [rows.batch()], options);
    let table = Table::from_bytes(file.clone()).unwrap();
    place.handle().partition_by(["day"]).append(NewRows::files([Ok(table.clone())])).unwrap();
    let stored =
        place.latest().files().flat_map(|path| fs::read(path).unwrap()).collect::<Vec<_>>();
    let is_copied = |range: std::ops::Range<u64>| {
        let stripe = &file[range.start as usize..range.end as usize];
        stored.windows(stripe.len()).any(|window| window == stripe)
    };
    assert!(stripe_ranges(&table).into_iter().map(is_copied).eq([true, true, false, true, true]));
    assert!(tables(&place).iter().all(|table| inspect::indexed(table) == ["id"]));
    assert_eq!(place.rows(), rows);
}

#[test]
fn later_writers_keep_the_row_copy_the_indexes_and_the_sorting() {
    let place = Place::on_disk();
    let first = place.handle().row_copy(true).index(["score,tags['k0','k1'],id"]);
    first.sort_by(["day,id DESC"]).append(Model::of(0..9, 1).reader()).unwrap();
    let (set, plain) = (place.handle(), Model::of(9..20, 1).batch());
    let file = Table::from_bytes(write_batches(&plain.schema(), [plain], stripes_of(99)));
    let check = |indexes: usize| {
        for table in tables(&place) {
            assert!(has_row_copy(&table) && inspect::indexed(&table).len() == indexes);
            assert!(Model::in_order(&table.scan()).rows.is_sorted_by(|a, b| a.id > b.id));
        }
    };
    set.append(NewRows::files([file])).unwrap();
    set.delete(sql("id IN (3, 12)")).unwrap();
    check(4);
    set.drop([Column::new("score")]).unwrap();
    set.append(Model { numbers: Vec::new(), ..Model::of(20..25, 1) }.reader()).unwrap();
    check(3);
    set.compact().unwrap();
    check(3);
    set.row_copy(false).compact().unwrap();
    assert!(!tables(&place).iter().any(has_row_copy));
}

#[test]
fn a_vacuum_leaves_no_trace_of_a_deleted_partition_and_spares_other_files() {
    let place = Place::on_disk();
    start(&place);
    let stranger = place.path.join("_data/notes.dally");
    fs::write(&stranger, "mine").unwrap();
    let (set, before) = (place.handle().with_token("forget"), place.latest().files().len());
    assert_eq!(set.delete(sql("day = 'mon'")).unwrap(), 4);
    let vacuumed = set.vacuum(1).unwrap();
    assert_eq!((before, vacuumed.num_versions(), vacuumed.num_files()), (4, 3, 3));
    assert!(stranger.exists() && !place.path.join("_data/day=mon").exists());
    for name in place.names() {
        assert!(
            !fs::read(place.path.join(name)).unwrap().windows(4).any(|text| text == b"\x03mon")
        );
    }
    place.handle().append(Model::of(30..31, 1).reader()).unwrap();
    place.handle().vacuum(1).unwrap();
    assert_eq!((set.delete(sql("day = 'mon'")).unwrap(), place.rows().rows.len()), (4, 11));
}

#[test]
fn many_appends_share_one_list_of_files() {
    let place = Place::on_disk();
    (0..140).for_each(|id| _ = place.handle().append(Model::of(id..id + 1, 1).reader()).unwrap());
    let lists = || place.names().iter().filter(|name| name.ends_with(".list")).count();
    assert_eq!((lists(), place.rows()), (2, Model::of(0..140, 1)));
    place.handle().vacuum(12).unwrap();
    assert_eq!(
        (lists(), Model::read(&place.version(129).unwrap().scan())),
        (2, Model::of(0..129, 1))
    );
    place.assert_vacuums_clean();
    assert_eq!(lists(), 1);
}

#[test]
fn a_wrong_hint_of_the_latest_version_does_no_harm() {
    let (place, none) = (Place::on_disk(), Model::of(0..0, 1));
    let commit = |number: u64| place.handle().with_token(number.to_string()).append(none.reader());
    (1..=260).for_each(|number| assert_eq!(commit(number).unwrap(), number));
    let hint = place.path.join("_writers/latest");
    assert_eq!(fs::read_to_string(&hint).unwrap(), "000000000260");
    place.handle().vacuum(100).unwrap();
    for (number, text) in (261..).zip(["200", "7", "900", "0", "", "18446744073709551615"]) {
        fs::write(&hint, text).unwrap();
        assert_eq!(commit(number).unwrap(), number, "{text}");
    }
}

#[test]
fn a_compaction_or_a_drop_that_gains_nothing_makes_no_version() {
    let (place, rows) = (Place::on_disk(), Model::of(0..100, 1));
    let set = place.handle().tune(|options| options.stripe_rows(10));
    set.append(rows.reader()).unwrap();
    let names = place.names();
    assert_eq!(set.compact().unwrap(), 1);
    assert_eq!(set.drop([Column::new("tags").keys(["absent"])]).unwrap(), 1);
    assert_eq!((place.names(), place.rows()), (names, rows));
}

#[test]
fn a_compaction_gives_old_files_the_indexes_and_the_row_copy_that_were_recorded_since() {
    let (place, rows) = (Place::on_disk(), Model::of(0..9, 1));
    place.handle().append(rows.reader()).unwrap();
    let set = place.handle().index(["id"]).row_copy(true);
    assert_eq!(set.append(Model::of(0..0, 1).reader()).unwrap(), 2);
    assert_eq!((set.compact().unwrap(), set.compact().unwrap()), (3, 3));
    let table = &tables(&place)[0];
    assert!(has_row_copy(table) && inspect::indexed(table) == ["id"]);
    assert_eq!(place.rows(), rows);
}

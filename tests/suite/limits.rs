//! Past each stated limit, the refusal is clear and comes before the work.

use std::fs::File;
use std::ops::RangeInclusive;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use dally::arrow::datatypes::DataType::{self, Int32, Int64, Utf8};
use dally::arrow::datatypes::{Field, Schema};
use dally::{
    Expr, KeysAs, Loader, LoaderOptions, Partitioning, Result, Table, WriteOptions, Writer,
};
use dally_format::metadata::MAGIC;

use crate::support::batches::{file_of, whole};
use crate::support::documents::{Document, documents, numbered, variants_of_bytes};
use crate::support::forgery::{Forgery, ROWS, WEIGHT, file_of_structure, varint};
use crate::support::process::{CAPPED, alone_under};
use crate::support::rows::assert_scan;
use crate::support::types::{dictionary_of, list_of, map_of};
use crate::support::value::{column, map};
use crate::support::write::stripes_of;
use crate::support::{
    Dataset, Rows, Value, assert_fails, assert_refused, assert_says, error_of, sql,
};

const GIB: u32 = 1 << 30;

fn writer_of(data_type: DataType, columns: usize) -> Result<Writer<Vec<u8>>> {
    let field = Arc::new(Field::new("x", data_type, true));
    let schema = Schema::new(vec![field; columns]);
    Writer::new(Vec::new(), schema.into(), WriteOptions::default())
}

/// One column `x`. Each of `outer` is the start of a type that holds the next, around an `Int64`.
fn open_nested(outer: &[&[u8]]) -> Result<Table> {
    let types = outer.iter().copied().chain([&[5][..]]);
    let fields = types.flat_map(|start| [&[1, b'x', 1], start].concat());
    Table::from_bytes(file_of_structure(&Vec::from_iter([1].into_iter().chain(fields))))
}

fn numbers() -> Dataset {
    Dataset::of([("x", Int64, column(0..1000))])
}

fn forged(data: Dataset, options: WriteOptions) -> Forgery {
    Forgery::of(&data.file(options.threads(1)))
}

#[test]
fn levels_of_nesting() {
    const LIST: &[u8] = &[35];
    alone_under(CAPPED, |_| {
        let lists = |levels| (1..levels).fold(Int64, |item, _| list_of(item));
        let value = (1..64).fold(Value::Int(7), |item, _| Value::List(vec![item]));
        let data = Dataset::of([("x", lists(64), vec![value, Value::Null])]);
        let table = data.table(WriteOptions::default().threads(1));
        assert_eq!(Rows::read(&table.scan().threads(1)).unwrap(), data.all());
        open_nested(&[LIST; 63]).unwrap();

        assert_refused(writer_of(lists(65), 1), "64 levels");
        assert_refused(open_nested(&[LIST; 64]), "64 levels");
        assert_refused(open_nested(&vec![LIST; 100_000]), "64 levels");
    });
}

#[test]
fn fields_in_a_schema() {
    const TOO_MANY: usize = (1 << 22) + 1;
    alone_under(CAPPED, |_| {
        assert_refused(writer_of(Int64, TOO_MANY), "4194304 fields");
        let structure = [varint(TOO_MANY), [0, 1, 5].repeat(TOO_MANY / 3 + 1)].concat();
        assert_refused(Table::from_bytes(file_of_structure(&structure)), "4194304 fields");
    });
}

#[test]
fn the_size_of_one_value() {
    alone_under(CAPPED, |_| {
        let list = |item, size| DataType::new_fixed_size_list(item, size, true);
        writer_of(list(Int64, (1 << 28) - 1), 1).unwrap();
        assert_refused(writer_of(list(Int64, 1 << 28), 1), "2 GiB");
        let longest = [vec![39], varint(i32::MAX as usize)].concat();
        assert_refused(open_nested(&[&longest, &longest, &longest]), "2 GiB");
    });
}

#[test]
fn the_size_of_a_footer() {
    alone_under(CAPPED, |path| {
        let trailer = [&[GIB + 1, 1, 0].map(u32::to_le_bytes).concat()[..], &MAGIC].concat();
        File::create(path).unwrap().write_all_at(&trailer, u64::from(GIB) + 100).unwrap();
        assert_fails(Table::open(path), &["passes 1 GiB"]);
    });
}

#[test]
fn the_size_of_a_directory_and_the_rows_of_a_stripe() {
    alone_under(CAPPED, |_| {
        let mut file = forged(numbers(), WriteOptions::default());
        file.footer.stripes[0].directory_length = GIB + 1;
        assert_refused(file.read(|scan| scan), "directory passes 1 GiB");
        file.footer.stripes[0].rows = (1 << 24) + 1;
        assert_refused(file.read(|scan| scan), "16777216 rows");
    });
}

#[test]
fn the_decoded_size_of_a_column() {
    alone_under(CAPPED, |_| {
        let mut file = forged(numbers(), WriteOptions::default());
        file.set(0, WEIGHT, 2 * GIB);
        assert_refused(file.read(|scan| scan), "column \"x\": a column of one stripe passes 2 GiB");
    });
}

#[test]
fn the_size_of_an_inflated_chunk() {
    alone_under(CAPPED, |_| {
        let text = (0..1000).map(|row| Value::Text(format!("row {row} of a thousand rows")));
        let data = Dataset::of([("x", Utf8, text.collect())]);
        let mut file = forged(data, WriteOptions::default().compact(true));
        file.put(file.stream(0).body.start, &varint((256 << 20) + 1));
        assert_refused(file.read(|scan| scan), "256 MiB");
    });
}

#[test]
fn chunks_in_a_stream() {
    const SALT_BYTES: u64 = 4;
    alone_under(CAPPED, |_| {
        let data = Dataset::of([("x", dictionary_of(Int32, Utf8), column(["a", "b"]))]);
        let mut file = forged(data, WriteOptions::default());
        // Two billion values of the dictionary, each in a chunk of its own.
        file.put(file.stream(1).head.start + SALT_BYTES, &[0]);
        file.set(1, ROWS, 2 * GIB - 1);
        assert_refused(file.read(|scan| scan), "too few bytes for 2147483647 chunks");
    });
}

#[test]
fn partitions_in_a_file() {
    assert_eq!(Partitioning::by_id(1 << 20).unwrap().count(), 1 << 20);
    assert_refused(Partitioning::by_id((1 << 20) + 1), "1048576 partitions");
}

#[test]
fn levels_in_a_filter() {
    const LEVELS: usize = 100_000;
    alone_under(CAPPED, |_| {
        let x = || Expr::column("x");
        let deep = (0..LEVELS / 2).fold(x().eq(1), |inner, _| inner.or(x().lt(0)).and(x().gt(0)));
        let scan = numbers().table(WriteOptions::default().threads(1)).scan().filter(deep);
        let text = format!("{}x = 1{}", "(".repeat(LEVELS), ")".repeat(LEVELS));
        for error in [error_of(scan.batches()), error_of(Expr::parse(&text))] {
            assert_says(&error, &["more than 64 levels"]);
        }
    });
}

#[test]
fn casts_of_one_column() {
    alone_under(CAPPED, |_| {
        let scan = numbers().table(WriteOptions::default().threads(1)).scan().threads(1);
        let read =
            |casts| Rows::read(&scan.clone().columns([format!("x{}", "::BIGINT".repeat(casts))]));
        assert_eq!(read(64).unwrap(), numbers().all());
        [65, 100_000].into_iter().for_each(|casts| assert_fails(read(casts), &["more than 64"]));
    });
}

#[test]
fn an_in_list_has_no_limit() {
    let (data, members) = (numbers(), || (0..100_000).map(|member| 7 * member - 350));
    let scan = data.table(stripes_of(250)).scan();
    let expected = data.all().take((0..1000).step_by(7));
    assert_scan(&scan.clone().filter(Expr::column("x").is_in(members())), &expected);
    let text = Vec::from_iter(members().map(|member: i64| member.to_string())).join(", ");
    assert_eq!(Rows::read(&scan.filter(sql(&format!("x IN ({text})")))).unwrap(), expected);
}

/// Writes a Variant, and checks that it comes back.
fn write_variant((metadata, value): (Vec<u8>, Vec<u8>)) -> Result<()> {
    let written = variants_of_bytes(&[Some((metadata, value))]);
    let file = file_of(&numbered(written.clone()), WriteOptions::default().threads(1))?;
    let read = whole(&Table::from_bytes(file).unwrap().scan().threads(1)).unwrap();
    assert_eq!(documents(read.column(1)), documents(&written));
    Ok(())
}

/// A Variant's metadata with no names.
const NO_NAMES: [u8; 3] = [1, 0, 0];

#[test]
fn levels_in_a_variant() {
    alone_under(CAPPED, |_| {
        let objects =
            |levels| (0..levels).fold(Document::Null, |inner, _| Document::object([("a", inner)]));
        // Each array has one item, and offsets of four bytes.
        let arrays = |levels: u32| {
            let start =
                |inner: u32| [&[0x0F, 1, 0, 0, 0, 0][..], &(10 * inner + 1).to_le_bytes()].concat();
            (NO_NAMES.into(), (0..levels).rev().flat_map(start).chain([0]).collect())
        };
        write_variant(objects(64).bytes()).and_then(|()| write_variant(arrays(64))).unwrap();
        for deeper in [objects(65).bytes(), arrays(65), arrays(100_000)] {
            assert_refused(write_variant(deeper), "64 levels");
        }
    });
}

#[test]
fn the_names_on_a_path_of_a_variant() {
    alone_under(CAPPED, |_| {
        let path = |names: [String; 2]| {
            let within = |inner, name: &String| Document::object([(name.as_str(), inner)]);
            write_variant(names.iter().rfold(Document::Null, within).bytes())
        };
        path(["a".repeat(4000), "b".repeat(94)]).unwrap();
        assert_refused(path(["a".repeat(4000), "b".repeat(95)]), "4096 bytes");
    });
}

#[test]
fn the_years_in_a_variant() {
    const DAYS: RangeInclusive<i64> = -96_465_292..=95_026_236;
    const MICROS_A_DAY: i64 = 86_400_000_000;
    alone_under(CAPPED, |_| {
        let micros = DAYS.start() * MICROS_A_DAY..=(DAYS.end() + 1) * MICROS_A_DAY - 1;
        for (primitive, width, range) in [(11, 4, DAYS), (12, 8, micros.clone()), (13, 8, micros)] {
            let write = |number: i64| {
                let value = [&[primitive << 2], &number.to_le_bytes()[..width]].concat();
                write_variant((NO_NAMES.into(), value))
            };
            write(*range.start()).and_then(|()| write(*range.end())).unwrap();
            for outside in [range.start() - 1, range.end() + 1] {
                assert_refused(write(outside), "the years -262143 to 262142");
            }
        }
    });
}

#[test]
fn keys_that_become_fields() {
    alone_under(CAPPED, |_| {
        let keys = (0..1 << 16).map(|key| format!("k{key}")).chain(["other".into()]);
        let row = map(keys.map(|key| (Value::Text(key), 1)));
        let table = Dataset::of([("m", map_of(Utf8, Int64), vec![row])])
            .table(WriteOptions::default().threads(1));
        let schema =
            |name| table.scan().threads(1).columns([name]).keys_as(KeysAs::Struct).schema();
        let most = schema("m[LIKE 'k%']").unwrap();
        assert!(matches!(most.field(0).data_type(), DataType::Struct(own) if own.len() == 1 << 16));
        assert_refused(schema("m[*]"), "more than 65536");
    });
}

#[test]
fn the_batches_ranks_and_runs_of_a_loader() {
    const MOST: usize = 1 << 24;
    alone_under(CAPPED, |_| {
        let scan = numbers().table(WriteOptions::default().threads(1)).scan().threads(1);
        let with = |count| {
            let all = [
                LoaderOptions::new(count),
                LoaderOptions::new(1).rank(count - 1, count),
                LoaderOptions::new(100).run_rows(count),
            ];
            all.map(|options| Loader::new(&scan, options.seed(1).drop_last(false)))
        };
        let rows = |loader: Result<Loader>| -> usize {
            loader.unwrap().batches(0, 1).unwrap().map(|batch| batch.unwrap().num_rows()).sum()
        };
        assert_eq!(with(MOST).map(rows), [1000, 1, 1000]);
        with(MOST + 1).into_iter().for_each(|loader| assert_fails(loader, &["from 1 to 16777216"]));
    });
}

//! Text that is decoded straight to views.

use std::sync::Arc;

use dally::{MapLayout, WriteOptions};
use dally_datafusion::DallyFormat;
use datafusion::arrow::array::{
    Array, AsArray, MapBuilder, RecordBatch, StringArray, StringBuilder,
};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::datasource::listing::ListingOptions;

use crate::support::Session;

const WORDS: [&str; 3] = ["the first of the words", "the second of the words", "the last word"];

/// With the table `t`, of plain text that repeats.
async fn with_words() -> Session {
    let words = || (0..3000).map(|row: usize| WORDS[row * row / 7 % 3]);
    let mut tags = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
    for word in words() {
        tags.keys().append_value("the only key of the map");
        tags.values().append_value(word);
        tags.append(true).unwrap();
    }
    let batch = RecordBatch::try_from_iter([
        ("word", Arc::new(StringArray::from_iter_values(words())) as _),
        ("tags", Arc::new(tags.finish()) as _),
    ]);
    let session = Session::with_partitions(1);
    session.table(&batch.unwrap(), WriteOptions::default().maps(MapLayout::Flat)).await;
    session
}

/// Views that were cast from plain text would have a copy for each row.
#[track_caller]
fn assert_shares_strings(array: &dyn Array) {
    let buffers = array.as_string_view().data_buffers();
    let held: usize = buffers.iter().map(|buffer| buffer.len()).sum();
    assert!(held < array.len(), "{held} bytes for {} rows", array.len());
}

#[tokio::test]
async fn a_table_of_views_is_read_without_copies() {
    let session = with_words().await;
    for table in [
        "declared (word VARCHAR) STORED AS DALLY LOCATION '~/t.dally'",
        "inferred STORED AS DALLY LOCATION '~/t.dally' OPTIONS (string_views true)",
    ] {
        session.run(&format!("CREATE EXTERNAL TABLE {table}")).await;
        let name = table.split(' ').next().unwrap();
        for filter in ["true", "word <> 'the last word'", "length(word) > 13"] {
            let query = format!("SELECT word FROM {name} WHERE {filter}");
            assert_shares_strings(session.batches(&query).await.unwrap()[0].column(0));
        }
    }
}

#[tokio::test]
async fn so_is_a_map_that_is_declared_with_views() {
    let session = with_words().await;
    let view = |name, is_nullable| Field::new(name, DataType::Utf8View, is_nullable);
    let tags = Field::new_map("tags", "pairs", view("k", false), view("v", true), false, true);
    let options = ListingOptions::new(Arc::new(DallyFormat::default()));
    let (path, schema) = (session.path("t.dally"), Some(Arc::new(Schema::new(vec![tags]))));
    let path = path.display().to_string();
    session.context.register_listing_table("v", path, options, schema, None).await.unwrap();

    let whole = session.batches("SELECT tags FROM v").await.unwrap();
    assert_shares_strings(whole[0].column(0).as_map().keys());
    assert_shares_strings(whole[0].column(0).as_map().values());
    let one = session.batches("SELECT tags['the only key of the map'] FROM v").await.unwrap();
    assert_shares_strings(one[0].column(0));
}

#[tokio::test]
async fn a_column_that_is_only_cast_to_views_is_read_as_views() {
    let session = with_words().await;
    let query = "SELECT word::VARCHAR FROM t";
    assert_shares_strings(session.batches(query).await.unwrap()[0].column(0));
    assert_eq!(session.run(query).await, session.run("SELECT word FROM t").await);

    let both = "SELECT word::VARCHAR AS cast, word FROM t WHERE upper(word) LIKE '%LAST%' LIMIT 1";
    assert_eq!(session.run(both).await, "the last word the last word");
    assert_eq!(*session.batches(both).await.unwrap()[0]["word"].data_type(), DataType::Utf8);
}

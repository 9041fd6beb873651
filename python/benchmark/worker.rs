//! The Rust side of `queries.py`.
//!
//! Each line of input is a path, a list of columns, a filter and `keep` or `stream`, with tabs
//! between. The answer is a line with the rows and the seconds.

use std::error::Error;
use std::io;
use std::time::Instant;

use dally::{Expr, Table};

fn main() -> Result<(), Box<dyn Error>> {
    for line in io::stdin().lines() {
        let line = line?;
        let [path, columns, filter, mode] = line.split('\t').collect::<Vec<_>>()[..] else {
            return Err(format!("cannot understand {line:?}").into());
        };
        let (mut rows, mut kept, start) = (0, Vec::new(), Instant::now());
        let mut scan = Table::open(path)?.scan();
        if !columns.is_empty() {
            scan = scan.columns([columns]);
        }
        if !filter.is_empty() {
            scan = scan.filter(Expr::parse(filter)?);
        }
        for batch in scan.batches()? {
            let batch = batch?;
            rows += batch.num_rows();
            kept.extend((mode == "keep").then_some(batch));
        }
        let seconds = start.elapsed().as_secs_f64();
        drop(kept);
        println!("{rows} {seconds}");
    }
    Ok(())
}

//! `COPY ... TO` and `INSERT INTO`.
//!
//! DataFusion deals the rows to files. The `sink` has each encoded by an `encoder` into an
//! `upload` to the `destination`, and makes them visible only when all are whole.

mod destination;
mod encoder;
mod sink;
mod upload;

pub use self::sink::DallySink;

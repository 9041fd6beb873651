//! Arrow batches to stripes, and stripes to files.
//!
//! Internal to Dally, with no promise of stability: use the `dally` crate.
//!
//! A [`StripeBuilder`] copies batches into a buffer for each node of the schema and encodes them
//! when the stripe ends. A [`Framer`] puts stripes in a file, and a [`Writer`] joins the two. A
//! [`Splice`] makes a stripe mostly of the streams of another.

#![forbid(unsafe_code)]

mod atomic;
mod buffer;
mod description;
mod flatmap;
mod flush;
mod framer;
mod index;
mod options;
mod partition;
mod placement;
mod reservation;
mod row_copy;
#[cfg(unix)]
mod send;
mod sort;
mod splice;
mod stripe;
mod target;
mod write_behind;
mod writer;

pub use atomic::AtomicFile;
pub use framer::Framer;
pub use options::{MapLayout, WriteOptions, syncs_stripes};
pub use partition::{PartitionedFileWriter, PartitionedWriter};
pub use placement::Written;
#[cfg(unix)]
pub use send::send_range;
pub use splice::{Encode, KeyChange, Splice, StoredStripe};
pub use stripe::StripeBuilder;
pub use write_behind::WriteBehind;
pub use writer::{FileWriter, Writer};

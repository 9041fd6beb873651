//! Blocking access to S3, GCS, Azure and HTTP.
//!
//! Internal to Dally, with no promise of stability: use the `dally` crate.
//!
//! An [`Address`] names an [`Object`] to read, a folder to list or an [`Upload`] to make. Requests
//! run on a runtime of this crate's own, so they can be made from any thread.

#![forbid(unsafe_code)]

mod address;
mod client;
mod failure;
mod instance_role;
mod object;
mod options;
mod parts;
mod profile;
mod reading;
mod runtime;
mod settings;
mod transport;
mod upload;
mod web;
mod whole;

pub use address::Address;
pub use dally_names::url::{is_url, local_path};
pub use object::Object;
pub use options::StoreOptions;
pub use reading::{Reading, parse_concurrency, parse_max_gap};
pub use upload::Upload;

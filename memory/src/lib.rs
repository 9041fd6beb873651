//! Buffers that are reused, because touching fresh memory costs as much as decoding into it.
//!
//! Internal to Dally, with no promise of stability: use the `dally` crate.

mod buf;
mod mapping;
mod per_process;
mod pool;
mod prefetch;
mod scratch;
#[cfg(debug_assertions)]
mod stale;

pub use buf::Buf;
pub use mapping::map_file;
pub use per_process::PerProcess;
pub use pool::Claim;
pub use prefetch::prefetch;
pub use scratch::Scratch;
#[cfg(debug_assertions)]
pub use stale::fill_stale_bytes_with;

//! Buffers that are reused, because touching fresh memory costs as much as decoding into it.

mod buf;
mod mapping;
mod per_process;
mod pool;
mod scratch;

pub use buf::Buf;
pub use mapping::map_file;
pub use per_process::PerProcess;
pub use pool::Claim;
pub use scratch::Scratch;

//! Buffers that are reused, because touching fresh memory costs as much as decoding into it.

mod buf;
mod per_process;
mod pool;
mod scratch;

pub use buf::{Buf, PADDING};
pub use per_process::PerProcess;
pub use scratch::Scratch;

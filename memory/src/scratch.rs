//! Temporary buffers for decoders.

use super::Buf;

/// A stack of buffers, so that decoding a chunk allocates nothing.
#[derive(Default)]
pub struct Scratch {
    buffer: Buf,
    below: Option<Box<Scratch>>,
}

impl Scratch {
    /// An empty buffer, and the scratch space to use while it is in use.
    #[inline(always)]
    pub fn split(&mut self) -> (&mut Buf, &mut Scratch) {
        self.buffer.truncate(0);
        (&mut self.buffer, self.below.get_or_insert_default())
    }
}

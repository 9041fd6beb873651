//! What is known of a file, apart from how to read it.

mod footer;
mod input;
mod metadata;
mod view;

pub(crate) use footer::FooterReader;
pub(crate) use input::BufferedInput;
pub(crate) use metadata::{Allowance, FileMetadata, Identity};
pub(crate) use view::{FileView, Origin};

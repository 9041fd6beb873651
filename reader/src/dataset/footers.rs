//! The footers that the splits of a file share within a process.
//!
//! A split arrives as bytes and is opened alone. A footer lists every stripe, so if each split read
//! it anew, the splits of a file would take time by the square of their number.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use dally_format::metadata::Footer;
use dally_memory::PerProcess;
use dally_runtime::lock;

use crate::file::Identity;

/// Past this, all are dropped but the newest.
const MOST_BYTES: usize = 32 << 20;

#[derive(Default)]
struct Footers {
    by_name: HashMap<String, (Identity, Arc<Footer>)>,
    bytes: usize,
}

fn footers() -> &'static Mutex<Footers> {
    static FOOTERS: PerProcess<Mutex<Footers>> = PerProcess::new();
    FOOTERS.get(Mutex::default)
}

pub(super) fn get(name: &str, identity: Identity) -> Option<Arc<Footer>> {
    let footers = lock(footers());
    let (own, footer) = footers.by_name.get(name)?;
    (*own == identity).then(|| footer.clone())
}

pub(super) fn keep(name: &str, identity: Identity, footer: &Arc<Footer>) {
    if get(name, identity).is_some() {
        return;
    }
    let sections: usize = footer.sections.iter().map(|(_, data)| data.len()).sum();
    let bytes = size_of_val(&footer.stripes[..]) + footer.schema.fields().size() + sections;
    let mut footers = lock(footers());
    if footers.bytes + bytes > MOST_BYTES {
        *footers = Footers::default();
    }
    footers.bytes += bytes;
    footers.by_name.insert(name.to_owned(), (identity, footer.clone()));
}

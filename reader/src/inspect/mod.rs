//! What a file holds and how a scan would read it.

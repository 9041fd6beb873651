//! Internal to Dally: metadata, encodings and checksums.

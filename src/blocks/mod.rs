//! Stripes as blocks: merging, partitioning and direct decoding.

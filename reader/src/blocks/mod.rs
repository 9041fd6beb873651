//! Stripes as blocks: partitions, raw stripes and block streams.

//! Internal to Dally: Arrow batches to stripes.

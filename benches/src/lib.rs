//! Dally's benchmarks.

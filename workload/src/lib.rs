//! Generates the synthetic feature table of Dally's demo and benchmarks.

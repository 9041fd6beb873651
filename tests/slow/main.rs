//! Tests on gigabytes: `cargo test --release -p dally --test slow -- --ignored`.

#[path = "../support/mod.rs"]
mod support;

mod damage;
mod large_values;
#[cfg(target_os = "linux")]
mod leaks;
#[cfg(target_os = "linux")]
mod memory;
mod queries;
mod reference;

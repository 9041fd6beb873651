//! Tests on gigabytes, or with other tools: `cargo test --release -p dally --test slow -- --ignored`.

#[path = "../support/mod.rs"]
mod support;

mod damage;
#[cfg(target_os = "linux")]
mod durability;
mod large_values;
#[cfg(target_os = "linux")]
mod leaks;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(target_os = "linux")]
mod memory;
mod queries;
mod reference;

//! The adapter, through SQL and data frames. One binary, as linking DataFusion is slow.

mod differential;
mod documents;
mod manual;
mod pushdown;
mod queries;
mod sample;
mod store;
mod stores;
mod strings;
mod support;
mod tables;
mod variants;
mod versions;
mod writing;

//! A columnar file format for wide maps.

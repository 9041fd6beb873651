//! Internal to Dally: sources, filters and scans.

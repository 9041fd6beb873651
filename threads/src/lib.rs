//! Internal to Dally: the thread pool that reader and writer share.

//! The dally command: convert, scan and compare Dally files.

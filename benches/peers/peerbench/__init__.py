"""Measures Dally against other columnar formats. `benches/README.md` gives the method."""

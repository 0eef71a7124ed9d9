"""The benchmarks that measure Runably alone: other dialects, growth, residue and `search`."""

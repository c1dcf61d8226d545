"""The programs that the benchmarks watch, and the peers that they are held against."""

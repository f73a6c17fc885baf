"""Real processes, devices and servers to run spkd against, for the tests and the benchmarks."""

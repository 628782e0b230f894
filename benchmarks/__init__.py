"""Benchmarks. Each runs beside its baseline, and takes its data folder as an argument."""

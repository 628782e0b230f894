"""Prometheus metrics: what each process counts, and the page that adds them up."""

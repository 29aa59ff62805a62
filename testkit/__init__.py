"""What tests and benchmarks share: phantoms, senders, real servers and running services."""

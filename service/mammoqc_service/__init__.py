"""The listener, REST API, store and workers."""

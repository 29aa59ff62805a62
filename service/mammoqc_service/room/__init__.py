"""The room page: the study that a device is taking now."""

"""Shards that do not fit the device, kept as pages there and in host memory."""

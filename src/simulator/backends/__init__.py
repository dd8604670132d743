"""One shard on one device. Nothing here knows of ranks."""

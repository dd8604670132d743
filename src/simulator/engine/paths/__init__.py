"""The outcome paths of mid-circuit measurements."""

"""Programs with classical code, and their interpreter."""

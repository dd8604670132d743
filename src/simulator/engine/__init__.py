"""The distributed state and everything that is done to it."""

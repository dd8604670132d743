"""Rewrites of a job into cheaper jobs with the same results."""

"""Choosing a Clifford frame for a job, and running it there."""

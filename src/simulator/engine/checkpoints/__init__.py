"""Keeping a job's finished work and its states in a folder. docs/long-jobs.md has the format."""

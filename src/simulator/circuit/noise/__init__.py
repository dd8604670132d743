"""Channels and noise models."""

"""The checks behind `doctor`. Nothing that can fail to load is imported outside a probe."""

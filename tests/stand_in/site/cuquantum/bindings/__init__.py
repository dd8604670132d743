"""The bindings of cuQuantum's libraries."""

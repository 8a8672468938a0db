"""Compiled loops over fixes. They import only from `core`, as the cache requires."""

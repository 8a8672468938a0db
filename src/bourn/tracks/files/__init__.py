"""The forms in which tracks are read and written. docs/files.md describes them."""

"""Time the public calls beside the fastest peers. See docs/performance.md."""

"""From atomic files to batches: examples in flat arrays, loaders, and collation."""

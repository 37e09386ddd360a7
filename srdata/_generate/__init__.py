"""Making a dataset on disk: one job for each source image, then one pass that lists or gathers the results."""

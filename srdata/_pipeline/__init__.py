"""The pipeline, and its file format."""

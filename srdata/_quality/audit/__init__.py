"""Finding out what someone else's resize function does."""

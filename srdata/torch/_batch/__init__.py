"""Running the plans of a whole batch together, as a few launches over one buffer."""

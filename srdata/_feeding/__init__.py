"""What the framework adapters share, so that one pipeline gives the same bytes in all of them."""

"""`srdata check`."""

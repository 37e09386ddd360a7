"""Registering real pairs: `srdata.align`."""

"""Choosing the pictures that are fit to be targets."""

"""Measuring how one image lies on another."""

"""Measuring data and resizers that srdata did not make: shift, audits, dataset checks and scores."""

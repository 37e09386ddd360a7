"""Scoring sets of results as papers do, for `srdata score` and `srdata.torch.evaluate`."""

"""What can be measured on one picture, for `curate`, `fit` and `check`."""

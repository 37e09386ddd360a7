"""Named bytes: the one layer under every source of image files, wherever they lie."""

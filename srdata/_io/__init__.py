"""Image files, and the folders, lists, databases and packs that hold many of them."""

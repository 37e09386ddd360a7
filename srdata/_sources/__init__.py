"""Sets of images and of pairs: folders, lists, databases, packs and generated datasets."""

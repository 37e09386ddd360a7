"""Learning a recipe from aligned pairs, or from low-quality pictures alone: `srdata.fit_recipe`."""

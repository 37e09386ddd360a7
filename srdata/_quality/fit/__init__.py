"""Learning a recipe from aligned pairs: `srdata.fit_recipe`."""

"""CLs tests, upper limits and discovery significances."""

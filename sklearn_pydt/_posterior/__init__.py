"""The fitted arrays, their saved form and its migrations."""

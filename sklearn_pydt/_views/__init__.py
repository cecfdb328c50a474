"""Views: a density as a product of conditionals, each from a posterior on a few columns."""

"""The public estimators: parameters, attributes and methods."""

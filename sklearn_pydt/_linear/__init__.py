"""The linear predictor of a target: penalised splines of the columns, and of some pairs."""

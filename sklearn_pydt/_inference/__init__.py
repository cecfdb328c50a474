"""From rows in the model's space to sampled or optimised trees."""

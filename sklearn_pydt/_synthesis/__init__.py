"""What synthetic rows need besides a density: the rule against copying, and missing values."""

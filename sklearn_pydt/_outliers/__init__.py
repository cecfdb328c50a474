"""What the detector needs besides a density: thresholds, stand-ins, and wrong cells."""

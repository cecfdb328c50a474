"""From a posterior to one hierarchy, the evidence for its splits, and profiles of its clusters."""

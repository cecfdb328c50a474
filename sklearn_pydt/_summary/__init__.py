"""From sampled trees to one hierarchy, and to clusters."""

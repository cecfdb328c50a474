"""From a problem to posteriors: run the chains of the joint tree and its views, and judge them."""

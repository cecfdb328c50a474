"""Fit the wine table of Forina and others: score held-out rows, and cut the tree."""

import numpy as np
from benchmarks.rivals import dp_mixture, tuned_kde
from sklearn.datasets import load_wine
from sklearn.metrics.cluster import contingency_matrix
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from sklearn_pydt import PYDTClustering, PYDTDensity

X, cultivar = load_wine(return_X_y=True)
train, test = train_test_split(scale(X), random_state=0)  # the rivals need the scaling

print("Fitting. The first run compiles the kernels, which takes a little while.\n")
print("Held-out log density, in nats a row (higher is better)")
print(f"  PYDTDensity  {PYDTDensity(random_state=0).fit(train).score(test):7.2f}")
print(f"  tuned KDE    {tuned_kde(train, test):7.2f}")
print(f"  DP mixture   {dp_mixture(train, test):7.2f}")

model = PYDTClustering(n_clusters=3, random_state=0).fit(X)
print("\nThree clusters of the raw columns, against the cultivars")
for cluster, counts in enumerate(contingency_matrix(model.labels_, cultivar)):
    print(f"  cluster {cluster}: {counts.sum():3} wines, by cultivar {np.asarray(counts).tolist()}")

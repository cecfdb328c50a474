"""Score, sample, fill in, check and cluster a raw frame. The wines are Forina and others'."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine

from sklearn_pydt import PYDTClustering, PYDTDensity, PYDTOutlierDetector

wine = load_wine(as_frame=True)
complete = wine.data[["alcohol", "flavanoids", "color_intensity", "proline"]]
complete = complete.assign(cultivar=wine.target.map({0: "first", 1: "second", 2: "third"}))
frame = complete.mask(np.random.default_rng(0).random(complete.shape) < 0.05)
gappy = frame[frame.isna().any(axis=1)].iloc[::8]
print("Rows of a frame with text and missing cells", gappy, sep="\n")

print("\nFitting. The first run compiles the kernels, which takes a little while.")
model = PYDTDensity(random_state=0).fit(frame)
print("\nThe same rows, filled in", model.impute(gappy, method="median", as_frame=True), sep="\n")
print("\nSynthetic rows", model.sample(3, random_state=0, as_frame=True), sep="\n")

new = complete.iloc[[0, 0]].assign(flavanoids=[3.0, 0.6])
print("\nLog densities of a plausible wine and an odd one:", model.score_samples(new).round(1))
detector = PYDTOutlierDetector(novelty=True, random_state=0).fit(frame)
print("The cell that makes it odd:", frame.columns[detector.cell_scores(new)[1].argmax()])

labels = PYDTClustering(n_clusters=3, random_state=0).fit_predict(frame.drop(columns="cultivar"))
print("\nThree clusters of the measurements, against the cultivars")
print(pd.crosstab(pd.Series(labels, name="cluster"), complete["cultivar"]))

"""Textures as histograms of 100 visual words. Small patches suit fine textures better than wide SIFT descriptors."""

import matplotlib.pyplot as plt
from common import report, save, texture_patches
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.svm import LinearSVC

import handcraft as hc

train, labels, test, truth = texture_patches()
sift = hc.DenseSIFT(bin_sizes=(12,), step=4, root=False)
recipes = {
    "textons": (hc.BagOfWords(hc.Textons(size=7, step=3, damping=5), words=100, samples=20_000), "1.00"),
    "SIFT": (hc.BagOfWords(sift, words=100), "0.78"),
    "SIFT with quadrants": (hc.BagOfWords(sift, words=100, pyramid=(1, 2)), "0.73"),
}
_, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
for axis, (name, (encoder, published)) in zip(axes, recipes.items(), strict=True):
    words = encoder.fit(train)
    guesses = LinearSVC(C=1).fit(words(train), labels).predict(words(test))
    report(f"{name}: accuracy", (guesses == truth).mean(), published)
    ConfusionMatrixDisplay.from_predictions(truth, guesses, ax=axis, colorbar=False)
    axis.set_title(name)
save(__file__)

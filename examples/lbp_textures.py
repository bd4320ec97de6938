"""Ten numbers tell brick, grass and gravel apart, in bright light or dim."""

from common import TEXTURES, panels, report, save, texture_patches
from sklearn.svm import LinearSVC

import handcraft as hc

train, labels, test, truth = texture_patches()
for method in "uniform", "nri_uniform":
    lbp = hc.LBP(points=8, radius=1, method=method)
    svm = LinearSVC(C=10).fit(lbp(train), labels)
    report(f"{method}: accuracy", svm.score(lbp(test), truth), "1.00")
    report(f"{method}: at half brightness", svm.score(lbp(test // 2), truth), "1.00")

shown = {name: train[labels == name][0] for name in TEXTURES}
panels(shown | {f"{name}: codes": hc.LBP().codes(patch) for name, patch in shown.items()})
save(__file__)

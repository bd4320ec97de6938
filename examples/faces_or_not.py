"""Pixels, HOG and LBP on faces and non-faces: cross-validated, and then under a light that training never saw."""

import numpy as np
from common import faces, panels, report, save, to_bytes
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.svm import LinearSVC

import handcraft as hc

features = {
    "pixels": (lambda images: images.reshape(len(images), -1), "0.945", "1.00", "0.52"),
    "HOG": (hc.HOG(cell=5, block=2), "0.970", "0.97", "0.88"),
    "LBP": (lambda images: hc.LBP(method="nri_uniform", grid=5)(to_bytes(images)), "0.985", "1.00", "0.98"),
}
images, is_face = faces()
train, test, labels, truth = train_test_split(images, is_face, test_size=0.3, stratify=is_face, random_state=0)
changed = np.roll(0.2 + 0.5 * test**2, 2, axis=(1, 2))
for name, (feature, folds, before, after) in features.items():
    svm = LinearSVC(C=1, max_iter=20_000, random_state=0)
    report(f"{name}: five folds", cross_val_score(svm, feature(images), is_face, cv=5).mean(), folds)
    svm.fit(feature(train), labels)
    report(f"{name}: same light", svm.score(feature(test), truth), before)
    report(f"{name}: changed light", svm.score(feature(changed), truth), after)
panels({"face": test[truth][0], "changed light": changed[truth][0], "not a face": test[~truth][0]}, vmin=0, vmax=1)
save(__file__)

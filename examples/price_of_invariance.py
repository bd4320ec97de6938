"""A feature that ignores rotation cannot tell which way the bricks lie."""

import numpy as np
from common import panels, patches, report, save
from skimage import data
from sklearn.svm import LinearSVC

import handcraft as hc

random = np.random.default_rng(0)


def upright_and_turned(image, count):
    turned = np.rot90(patches(image, count, random), axes=(1, 2))
    return np.concatenate([patches(image, count, random), turned]), np.repeat(["upright", "turned"], count)


train, labels = upright_and_turned(data.brick()[:256], 80)
test, truth = upright_and_turned(data.brick()[256:], 50)
for method, published in ("uniform", "0.50"), ("nri_uniform", "1.00"):
    lbp = hc.LBP(method=method)
    report(f"{method}: accuracy", LinearSVC(C=10).fit(lbp(train), labels).score(lbp(test), truth), published)
panels({"upright": train[0], "turned": train[-1]})
save(__file__)

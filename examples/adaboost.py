"""AdaBoost picks 50 Haar features that find faces, and the first few already reject most other windows."""

import numpy as np
from common import faces, panels, patches, report, save, to_bytes
from skimage import color, data, transform, util
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import train_test_split

import handcraft as hc

random = np.random.default_rng(0)
photos = [data.brick(), data.grass(), data.gravel(), data.coins(), data.moon(), data.page()]
photos += [color.rgb2gray(data.coffee()), color.rgb2gray(data.rocket())]
levels = [transform.rescale(util.img_as_float(photo), scale) for photo in photos for scale in (1, 0.5, 0.25)]
crops, is_face = faces()
crops = to_bytes(np.concatenate([crops, *(patches(level, 42, random, side=25) for level in levels)]))
is_face = np.pad(is_face, (0, len(crops) - len(is_face)))

haar = hc.Haar(window=(25, 25), count=2000)
train, rest, labels, others = train_test_split(haar(crops), is_face, test_size=0.5, stratify=is_face, random_state=0)
validation, test, known, truth = train_test_split(rest, others, test_size=0.5, stratify=others, random_state=0)
boosted = AdaBoostClassifier(n_estimators=50, random_state=0).fit(train, labels)
report("features in 25×25", len(hc.Haar()(crops[0])), 190736)
report("accuracy", boosted.score(test, truth), "0.987")

# Early rejection: after a few stumps, take the highest threshold that keeps every validation face.
# The worst of only 25 faces sets it, so the shares depend much on the split.
thresholds = [scores[known].min() for scores in boosted.staged_decision_function(validation)]
scores = list(boosted.staged_decision_function(test))
for stumps, published in {1: "0.00", 2: "0.90", 5: "none", 10: "none", 20: "none", 50: "0.99"}.items():
    kept = scores[stumps - 1] >= thresholds[stumps - 1]
    report(f"stump {stumps}: non-faces rejected", 1 - kept[~truth].mean(), published)
    report(f"stump {stumps}: faces kept", kept[truth].mean())

mean_face = crops[is_face].mean(axis=0).astype(np.uint8)
chosen = [int(stump.tree_.feature[0]) for stump in boosted.estimators_[:5]]
panels({f"stump {number}": haar.draw(mean_face, [feature]) for number, feature in enumerate(chosen, 1)})
save(__file__)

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
values = haar(crops)


def experiment(stumps, split):
    """The model, its test accuracy, and after each stump the shares of non-faces rejected and of faces kept."""
    train, rest, labels, others = train_test_split(values, is_face, test_size=0.5, stratify=is_face, random_state=split)
    validation, test, known, truth = train_test_split(rest, others, test_size=0.5, stratify=others, random_state=split)
    boosted = AdaBoostClassifier(n_estimators=stumps, random_state=0).fit(train, labels)
    # The highest thresholds that keep every validation face.
    thresholds = [[scores[known].min()] for scores in boosted.staged_decision_function(validation)]
    kept = np.array(list(boosted.staged_decision_function(test))) >= thresholds
    return boosted, boosted.score(test, truth), 1 - kept[:, ~truth].mean(axis=1), kept[:, truth].mean(axis=1)


boosted, accuracy, rejected, kept = experiment(50, split=0)
report("features in 25×25", len(hc.Haar()(crops[0])), 190736)
report("accuracy", accuracy, "0.987")
for stumps, published in {1: "0.00", 5: "none", 10: "none", 20: "none", 50: "0.99"}.items():
    report(f"stump {stumps}: non-faces rejected", rejected[stumps - 1], published)
    report(f"stump {stumps}: faces kept", kept[stumps - 1])

# Two stumps reject the windows that fail both, unless a validation face does too: then they reject nothing.
by_split = np.array([experiment(2, split)[2][1] for split in range(20)])
report("stump 2: splits of 20 that reject anything", np.count_nonzero(by_split))
report("stump 2: non-faces rejected, mean of those", by_split[by_split > 0].mean(), "0.90")
after_two = list(boosted.staged_decision_function(values[200:]))[1]
by_photo = (after_two == after_two.min()).reshape(len(photos), -1).mean(axis=1)
report("stump 2: crops that fail both, hardest photo", by_photo.min())
report("stump 2: crops that fail both, easiest photo", by_photo.max())

mean_face = crops[is_face].mean(axis=0).astype(np.uint8)
chosen = [int(stump.tree_.feature[0]) for stump in boosted.estimators_[:5]]
eye_row = 4 + mean_face[4:12, 5:20].mean(axis=1).argmin()
covered = [haar.draw(np.zeros_like(mean_face), [feature]).any(axis=2) for feature in chosen]
report("of the first five stumps, across the eyes", sum(mask[eye_row, 8:17].all() for mask in covered), 1)
panels({f"stump {number}": haar.draw(mean_face, [feature]) for number, feature in enumerate(chosen, 1)})
save(__file__)

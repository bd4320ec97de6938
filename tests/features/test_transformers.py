import pickle

import numpy as np
import pytest
from skimage import data
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import handcraft as hc
from handcraft import sklearn as transformers

FACES, LABELS = (data.lfw_subset() * 255).astype(np.uint8), np.arange(200) < 100
ENCODERS = {name: {"words": 4} for name in ("BagOfWords", "SpatialPyramid", "VLAD", "FisherVector")}
ENCODERS["PCA"] = {"feature": hc.VLAD(words=4), "dimensions": 3}


@pytest.mark.parametrize("name", sorted(set(transformers.__all__) - set(ENCODERS)))
def test_a_transformer_gives_its_features_rows(name):
    transformer = pickle.loads(pickle.dumps(clone(getattr(transformers, name)())))
    images = np.stack([FACES[:3]] * 3, axis=-1)
    assert np.array_equal(transformer.fit_transform(images), getattr(hc, name)()(images))


@pytest.mark.parametrize(("name", "settings"), ENCODERS.items())
def test_an_encoder_learns_from_the_training_images_alone(name, settings):
    transformer = pickle.loads(pickle.dumps(getattr(transformers, name)(**settings, seed=3).fit(FACES[:30])))
    expected = getattr(hc, name)(**settings).fit(FACES[:30], seed=3)(FACES[30:35])
    assert np.array_equal(transformer.transform(FACES[30:35]), expected)
    with pytest.raises(NotFittedError):
        clone(transformer).transform(FACES)


def test_a_search_reaches_an_encoders_local_feature():
    model = make_pipeline(transformers.VLAD(transformers.Textons(), words=4), LinearSVC())
    search = GridSearchCV(model, {"vlad__local__size": [5]}, cv=2).fit(FACES, LABELS)
    assert search.best_estimator_[0].transform(FACES[:1]).shape == (1, 4 * 25)


def test_settings_are_searched_in_a_pipeline():
    search = GridSearchCV(make_pipeline(transformers.HOG(), LinearSVC()), {"hog__cell": [5, 12]}).fit(FACES, LABELS)
    assert search.best_estimator_[0].transform(FACES[:1]).shape == (1, 576)


def test_the_textbook_lbp_face_experiment():
    model = make_pipeline(transformers.LBP(method="nri_uniform", grid=5), LinearSVC())
    assert cross_val_score(model, FACES, LABELS).mean() == pytest.approx(0.985)


def test_mistakes_are_named():
    with pytest.raises(hc.HandcraftError, match="points"):
        transformers.LBP(points=99).fit(FACES)
    with pytest.raises(hc.HandcraftError, match="reshape"):
        transformers.LBP().transform(FACES.reshape(200, -1))

"""A head of your own, written as a scikit-learn estimator."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class NearestMean(ClassifierMixin, BaseEstimator):
    """Prefers the class whose mean is nearest. A higher ``temperature`` makes it less sure."""

    def __init__(self, temperature=1.0):
        self.temperature = temperature

    def fit(self, X, y, sample_weight=None):
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.classes_ = np.unique(y)
        self.means_ = np.array([np.average(X[y == c], 0, weights[y == c]) for c in self.classes_])
        return self

    def predict_proba(self, X):
        distances = np.square(X[:, None] - self.means_).mean(axis=2)
        odds = np.exp((distances.min(axis=1, keepdims=True) - distances) / self.temperature)
        return odds / odds.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

"""The column predictor as scikit-learn estimators, which take frames with text, dates and blanks as they are."""

from relatrix.sklearn.imputer import Imputer
from relatrix.sklearn.supervised import Classifier, Regressor

__all__ = ["Classifier", "Imputer", "Regressor"]

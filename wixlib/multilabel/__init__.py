"""Multi-label learners as scikit-learn estimators, their blends, and the experiment that compares them."""

# Lazy, so that views can list the learners without importing scikit-learn and Numba.
lazy from wixlib.multilabel.autoblend import AutoBlend
lazy from wixlib.multilabel.blend import Blend
lazy from wixlib.multilabel.chain import ClassifierChain
lazy from wixlib.multilabel.experiment.choices import IMPUTERS, LEARNERS
lazy from wixlib.multilabel.experiment.plan import MultiLabelPlan
lazy from wixlib.multilabel.labels import find_labels, is_label_value
lazy from wixlib.multilabel.metrics import example_f1, hamming_loss
lazy from wixlib.multilabel.mlknn import MLkNN
lazy from wixlib.multilabel.predictor import MultiLabelPredictor
lazy from wixlib.multilabel.subsets import BinaryRelevance, LabelPowerset, RAkEL
lazy from wixlib.multilabel.svm import MultiLabelSVM
lazy from wixlib.multilabel.trees.classifiers import C45Classifier, RandomForest

__all__ = [
    "IMPUTERS",
    "LEARNERS",
    "AutoBlend",
    "BinaryRelevance",
    "Blend",
    "C45Classifier",
    "ClassifierChain",
    "LabelPowerset",
    "MLkNN",
    "MultiLabelPlan",
    "MultiLabelPredictor",
    "MultiLabelSVM",
    "RAkEL",
    "RandomForest",
    "example_f1",
    "find_labels",
    "hamming_loss",
    "is_label_value",
]

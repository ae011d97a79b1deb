"""The stored format of a fitted model: JSON, plus one buffer that holds the data of all arrays."""

from dataclasses import is_dataclass
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from wixlib.errors import InputError
from wixlib.multilabel.autoblend import AutoBlend, Member, WeightedNeighbours
from wixlib.multilabel.blend import Blend
from wixlib.multilabel.chain import ClassifierChain
from wixlib.multilabel.embedding import Embedding, PCAEmbedding, RankEmbedding
from wixlib.multilabel.kernels import Kernel, KernelMachine
from wixlib.multilabel.mlknn import MLkNN
from wixlib.multilabel.stacking import Stacker
from wixlib.multilabel.subsets import BinaryRelevance, LabelPowerset, Powerset, RAkEL
from wixlib.multilabel.svm import MultiLabelSVM, NearestSetMachine, OneVsOneMachine
from wixlib.multilabel.trees.classifiers import C45Classifier, RandomForest
from wixlib.multilabel.trees.extra_trees import ExtraTrees
from wixlib.multilabel.trees.nodes import Nodes, Tree

_CLASSIFIER = "categories_ date_columns_ feature_names_in_ n_features_in_ classes_"
_MULTILABEL = f"{_CLASSIFIER} multilabel_"
_SUBSETS = f"{_MULTILABEL} estimator n_jobs embedding_ powersets_ estimators_ own_trees_=uses_native_trees_"
_KERNELS = f"{_MULTILABEL} optimize memory_mb random_state n_jobs landmarks_"
_SVM = f"{_KERNELS} strategy C gamma sharpness cv scale embedding_ best_params_ machine_"
_ONE_VS_ONE = "kernel anchors=support_vectors starts=offsets weights biases sets=label_sets"

# The file format: for each stored type name, its class and its stored keys, as `key` or `key=attribute`.
# Type names and keys must never change. Only these classes can be loaded.
_SCHEMA: dict[str, tuple[Any, str]] = {
    "AutoBlend": (AutoBlend, f"{_KERNELS} weights_ members_ stack_=stacker_ stretch_=size_factor_"),
    "BinaryRelevance": (BinaryRelevance, _SUBSETS),
    "Blend": (Blend, f"{_MULTILABEL} members method cv random_state weights_ bias_ members_"),
    "C45Classifier": (C45Classifier, f"{_CLASSIFIER} confidence min_rows trees_"),
    "ClassifierChain": (ClassifierChain, f"{_MULTILABEL} estimator order order_ estimators_"),
    "Embedding": (Embedding, "fill=fill_values low=offsets unit=scales widths=indicator_counts is_sparse"),
    "ExtraTrees": (ExtraTrees, "columns trees width=label_count"),
    "Kernel": (Kernel, "gamma distance"),
    "KernelMachine": (KernelMachine, "kernel anchors=support_vectors weights bias"),
    "LabelPowerset": (LabelPowerset, _SUBSETS),
    "Member": (Member, "space=embedding model hinted=stacked_labels"),
    "MLkNN": (MLkNN, f"{_MULTILABEL} k s embedding_ points_ labels_ k_ posterior_"),
    "MultiLabelSVM": (MultiLabelSVM, _SVM),
    "NearestSet": (NearestSetMachine, "machine sets=label_sets"),
    "Neighbours": (WeightedNeighbours, "points labels distance"),
    "PairwiseMachine": (OneVsOneMachine, _ONE_VS_ONE),
    "Powerset": (Powerset, "columns sets=label_sets"),
    "PrincipalSpace": (PCAEmbedding, "embedding axes=components"),
    "RAkEL": (RAkEL, f"{_SUBSETS} k n_models random_state"),
    "RandomForest": (RandomForest, f"{_CLASSIFIER} n_estimators max_features random_state trees_"),
    "RankSpace": (RankEmbedding, "embedding quantiles"),
    "Shape": (Nodes, "column threshold first=first_child branches=child_count"),
    "Stack": (Stacker, "rates=base_rates weights links=coupling calibration"),
    "Tree": (Tree, "shape=nodes share=fractions span=spans classes chances=probabilities"),
}
_ATTRIBUTES = {
    type_name: {field.split("=")[0]: field.split("=")[-1] for field in fields.split()}
    for type_name, (_, fields) in _SCHEMA.items()
}
_TYPE_NAMES = {cls: type_name for type_name, (cls, _) in _SCHEMA.items()}


def serialize_value(value: Any, buffer: bytearray) -> Any:
    """Return `value` as JSON data, and append the data of its arrays to `buffer`."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "O":
            return {"names": value.tolist()}
        buffer += bytes(-len(buffer) % 8)  # alignment
        offset = len(buffer)
        buffer += value.tobytes()
        return {"array": [value.dtype.str, value.shape, offset]}
    if sparse.issparse(value):
        value = sparse.csr_array(value)
        return {"sparse": serialize_value([value.data, value.indices, value.indptr, value.shape], buffer)}
    if type(value) in (list, tuple):
        return [serialize_value(item, buffer) for item in value]
    if isinstance(value, dict):
        return {"dict": {key: serialize_value(item, buffer) for key, item in value.items()}}
    if (type_name := _TYPE_NAMES.get(type(value))) is None:
        raise InputError(f"The model contains a {type(value).__name__}. Only Wixlib estimators can be saved.")
    # An unfitted estimator, such as the `estimator` parameter of an ensemble, has only its parameters.
    state = {
        key: getattr(value, name) for key, name in _ATTRIBUTES[type_name].items() if hasattr(value, name)
    }
    return {"object": [type_name, serialize_value(state, buffer)]}


def deserialize_value(data: Any, buffer: bytearray) -> Any:
    match data:
        case list():
            return [deserialize_value(item, buffer) for item in data]
        case {"names": names}:
            return np.array(names, object)
        case {"array": [dtype, shape, offset]} if np.dtype(dtype).kind in "biuf":
            return np.frombuffer(buffer, dtype, prod(shape), offset).reshape(shape)
        case {"sparse": parts}:
            *arrays, shape = deserialize_value(parts, buffer)
            matrix = sparse.csr_array(tuple(arrays), tuple(shape))
            matrix.check_format()
            return matrix
        case {"dict": items}:
            return {key: deserialize_value(item, buffer) for key, item in items.items()}
        case {"object": [type_name, state]}:
            cls, names = _SCHEMA[type_name][0], _ATTRIBUTES[type_name]
            attributes = {names[key]: item for key, item in deserialize_value(state, buffer).items()}
            if is_dataclass(cls) or issubclass(cls, tuple):
                return _SCHEMA[type_name][0](**attributes)
            estimator = cls()
            vars(estimator).update(attributes)
            return estimator
        case dict():
            raise ValueError(f"Invalid stored value with keys {list(data)}.")
    return data

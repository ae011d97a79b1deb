"""The paper's other learners (perceptron, linear regression, SVM), and lookup of any learner by name."""

import io
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import Ridge, SGDClassifier
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.preprocessing import label_binarize
from sklearn.svm import SVC

from wixlib.boosting.choices import LEARNERS, ParamGrid, validate_choice
from wixlib.boosting.cross_validation import (
    CVResults,
    Examples,
    Learner,
    Margins,
    Model,
    Params,
    serialize_params,
)
from wixlib.boosting.grid import BIN_BUDGET, COLUMN_SAMPLING, PILOT_BIN_BUDGET, create_tree_learner
from wixlib.boosting.trees import TreeModel

MAX_KERNEL_CELLS = 4_000_000  # in memory at once during prediction
# Soft features are smooth and redundant, so more random trees with smaller leaves average better.
SOFT_PARAMS = {"colsample_bynode": 0.1, "min_child_weight": 0.1, "reg_lambda": 0.3}

CANDIDATES: dict[str, list[Params]] = {
    "perceptron": [{"passes": passes} for passes in (1, 3, 10, 30)],
    "linear": [{"ridge": ridge} for ridge in (10.0, 1.0, 0.1, 0.01, 0.001)],
    "svm": [{"C": C, "gamma": gamma} for gamma in (0.25, 1.0, 4.0) for C in (0.3, 3.0, 30.0)],
}


def create_learner(
    name: str, protocol: str, search: str, grid: ParamGrid | None, seed: int, *, is_soft: bool = False
) -> Learner:
    """`is_soft` says whether the inputs are soft features."""
    if validate_choice(LEARNERS, name, "learner") != "xgboost":
        return LinearLearner(name, CANDIDATES[name], seed)
    if protocol == "paper":  # which keeps XGBoost's defaults
        return create_tree_learner(search, grid, {})
    bin_budget = PILOT_BIN_BUDGET if search == "pilot" else BIN_BUDGET
    params = SOFT_PARAMS if is_soft and search == "pilot" else COLUMN_SAMPLING
    return create_tree_learner(search, grid, params | {"seed": seed}, bin_budget)


def load_model(learner: str, content: bytes) -> Model:
    return (TreeModel if learner == "xgboost" else LinearModel).from_bytes(content)


@dataclass(frozen=True)
class Standardiser:
    """Clips and standardises numeric columns, imputing the mean, and one-hot encodes nominal ones."""

    source_indices: np.ndarray  # the input column of each output column
    codes: np.ndarray  # the category that it indicates, or NaN if it is numeric
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, train: Examples) -> Standardiser:
        outputs: list[tuple[float, ...]] = []
        for index, column in enumerate(train.matrix.T):
            present = column[~np.isnan(column)].astype(float)
            if not len(present):
                outputs.append((index, np.nan, 0, 0, 0, 1))
            elif train.nominal_mask[index]:
                outputs += [(index, code, 0, 1, 0, 1) for code in np.unique(present)]
            else:
                low, high = np.quantile(present, [0.01, 0.99])  # one outlier would dominate the variance
                if low == high:
                    low, high = present.min(), present.max()
                clipped = present.clip(low, high)
                outputs.append((index, np.nan, low, high, clipped.mean(), clipped.std() or 1))
        source_indices, *fields = np.array(outputs, float).T
        return cls(source_indices.astype(int), *fields)

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        columns = matrix[:, self.source_indices].astype(float)
        standardised = np.nan_to_num((columns.clip(self.low, self.high) - self.mean) / self.scale)
        return np.where(np.isnan(self.codes), standardised, columns == self.codes)


@dataclass(frozen=True)
class LinearModel:
    """Linear in the standardised columns or, if `gamma` > 0, in the RBF kernels of the support `vectors`."""

    standardiser: Standardiser
    weights: np.ndarray  # above two classes, with one column for each class against the rest
    intercept: np.ndarray
    vectors: np.ndarray
    gamma: float = 0.0

    def predict_margins(self, matrix: np.ndarray) -> np.ndarray:
        chunks = np.array_split(matrix, 1 + len(matrix) * len(self.weights) // MAX_KERNEL_CELLS)
        margins = [self._apply_kernel(self.standardiser.transform(chunk)) @ self.weights for chunk in chunks]
        return (np.concatenate(margins) + self.intercept).astype(np.float32)

    def _apply_kernel(self, rows: np.ndarray) -> np.ndarray:
        return rbf_kernel(rows, self.vectors, self.gamma) if self.gamma else rows

    def compute_importances(self) -> np.ndarray:
        """Return the absolute gradient of the margin per column, averaged over any support vectors."""
        importances = sum(map(self._compute_gradients, np.atleast_2d(self.weights.T)))
        return np.bincount(self.standardiser.source_indices, importances)

    def _compute_gradients(self, weights: np.ndarray) -> np.ndarray:
        if not self.gamma:
            return np.abs(weights)
        sample = self.vectors[:: 1 + len(self.vectors) // 1000]
        terms = self._apply_kernel(sample) * weights
        return np.abs(terms @ self.vectors - terms.sum(axis=1, keepdims=True) * sample).mean(axis=0)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(
            buffer,
            allow_pickle=False,
            standardiser=np.array(list(vars(self.standardiser).values())),
            weights=self.weights,
            intercept=self.intercept,
            vectors=self.vectors,
            gamma=self.gamma,
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> LinearModel:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            source_indices, *fields = arrays["standardiser"]
            standardiser = Standardiser(source_indices.astype(int), *fields)
            intercept, gamma = arrays["intercept"], float(arrays["gamma"])
            return cls(standardiser, arrays["weights"], intercept, arrays["vectors"], gamma)


@dataclass(frozen=True)
class LinearLearner:
    name: str  # a key of CANDIDATES
    candidates: list[Params]
    seed: int
    max_rows: int | None = None  # a fit takes a stratified sample of about this size

    @property
    def stage_costs(self) -> list[list[float]]:
        return [[600 if self.name == "svm" else 40]]

    def evaluate(self, part: int, train: Examples, valid: Examples, previous: CVResults | None) -> Margins:
        models = self._fit_candidates(train, self.candidates)
        return {
            serialize_params(**params): model.predict_margins(valid.matrix)
            for params, model in zip(self.candidates, models, strict=True)
        }

    def select_best(self, results: CVResults) -> str:
        return results.select_most_accurate()

    def fit(self, train: Examples, params: Params, thread_count: int = 1) -> LinearModel:
        return self._fit_candidates(train, [params])[0]

    def _fit_candidates(self, train: Examples, candidates: list[Params]) -> list[LinearModel]:
        if self.max_rows and len(train.labels) > self.max_rows:
            by_class = np.argsort(train.labels, kind="stable")
            train = train.take(np.sort(by_class[np.linspace(0, len(by_class) - 1, self.max_rows, dtype=int)]))
        standardiser = Standardiser.fit(train)
        rows = standardiser.transform(train.matrix)
        signs = label_binarize(train.labels, classes=range(train.class_count), neg_label=-1).T.astype(float)
        models, inputs, gamma = [], rows, 0.0
        variance = float(rows.var(axis=0).sum()) or 1.0
        kernel = "rbf"
        if self.name == "svm" and len(rows) ** 2 <= 7 * MAX_KERNEL_CELLS:
            # Without the copy, NumPy takes a symmetric product that is several times slower on few columns.
            distances = euclidean_distances(rows, rows.copy(), squared=True)
            kernel, inputs = "precomputed", np.empty_like(distances)
        for params in candidates:
            # A candidate's `gamma` is in units of 1 / total variance. One kernel matrix serves every C.
            if gamma != (gamma := params.get("gamma", 0.0) / variance) and kernel == "precomputed":
                np.exp(np.multiply(distances, -gamma, out=inputs), out=inputs)
            fits = [self._fit_one_class(inputs, column, params, kernel, gamma) for column in signs]
            weights, intercept = (np.array(values) for values in zip(*fits, strict=True))
            is_used = weights.any(axis=0) | (not gamma)
            is_used[0] = True  # a model with no support vector is constant
            weights = weights[0, is_used] if len(signs) == 1 else weights[:, is_used].T
            vectors = rows[is_used] if gamma else np.empty(0)
            models.append(LinearModel(standardiser, weights, intercept, vectors, gamma))
        return models

    def _fit_one_class(
        self, inputs: np.ndarray, signs: np.ndarray, params: Params, kernel: str, gamma: float
    ) -> tuple[np.ndarray, float]:
        """Return the weight of each column, or of each row for an SVM, and the intercept."""
        weights = np.zeros(inputs.shape[0 if gamma else 1])
        if np.ptp(signs) == 0:
            return weights, signs[0]
        if gamma:
            fit = SVC(C=params["C"], kernel=kernel, gamma=gamma).fit(inputs, signs)
            weights[fit.support_] = fit.dual_coef_[0]
        else:
            fit = self._create_estimator(params, len(inputs)).fit(inputs, signs)
            weights = fit.coef_.ravel()
        return weights, np.asarray(fit.intercept_).item()

    def _create_estimator(self, params: Params, row_count: int) -> Ridge | SGDClassifier:
        if self.name == "linear":
            return Ridge(alpha=params["ridge"] * row_count)
        return SGDClassifier(
            loss="perceptron",
            penalty=None,
            learning_rate="constant",
            eta0=1,
            average=True,  # otherwise the last few rows dominate the weights
            max_iter=params["passes"],
            tol=None,
            random_state=self.seed,
        )

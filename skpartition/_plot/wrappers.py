"""Find the fitted estimator inside a search or a FrozenEstimator."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted


def unwrap[Estimator](estimator: Any, *kinds: type[Estimator]) -> Estimator:
    if isinstance(estimator, FrozenEstimator):
        return unwrap(estimator.estimator, *kinds)
    if hasattr(estimator, "best_estimator_"):
        return unwrap(estimator.best_estimator_, *kinds)
    if not isinstance(estimator, kinds):
        names = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(
            f"This display draws a fitted {names}, alone, frozen or as the "
            f"best_estimator_ of a search, not a {type(estimator).__name__}. For a "
            "Pipeline, pass its last step and the transformed X."
        )
    check_is_fitted(estimator)
    return estimator

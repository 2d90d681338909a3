"""What the estimators that hold a density have in common."""

from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags

from .._density.estimator import AdaptivePartitionDensity
from .._persistence import VersionedState


class OnDensity(VersionedState, BaseEstimator):
    density: AdaptivePartitionDensity | None

    def _new_density(self) -> AdaptivePartitionDensity:
        """The last fit is dropped, so that a failed one cannot leave it in place."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        if self.density is None:
            return AdaptivePartitionDensity()
        if not isinstance(self.density, AdaptivePartitionDensity):
            raise ValueError(
                "density must be an AdaptivePartitionDensity or None; got "
                f"{self.density!r}."
            )
        return clone(self.density)

    @staticmethod
    def _take_names[Estimator](source: BaseEstimator, target: Estimator) -> Estimator:
        for name in {"n_features_in_", "feature_names_in_"} & vars(source).keys():
            setattr(target, name, getattr(source, name))
        return target

    def set_params(self, **params: Any) -> Any:
        """Set parameters. Those of the default density may be set too."""
        is_nested = any(name.startswith("density__") for name in params)
        if is_nested and params.get("density", self.density) is None:
            params["density"] = AdaptivePartitionDensity()
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_given = isinstance(self.density, AdaptivePartitionDensity)
        density = self.density if is_given else AdaptivePartitionDensity()
        tags.input_tags = get_tags(density).input_tags
        return tags

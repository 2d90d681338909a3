"""Fit, score and sample the breast cancer data, then smooth one of its curves."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KernelDensity

from skpartition import AdaptivePartitionDensity, WarpedWaveletRegressor

train, test = train_test_split(load_breast_cancer().data[:, :5], random_state=0)
models = {
    "AdaptivePartitionDensity()": AdaptivePartitionDensity(),
    "AdaptivePartitionDensity(method='sieve')": AdaptivePartitionDensity(
        method="sieve"
    ),
    "KernelDensity()": KernelDensity(),
}
print("Mean log density of held-out tumours (higher is better)")
for name, model in models.items():
    print(f"{model.fit(train).score(test) / len(test):8.2f}  {name}")
draw = models["AdaptivePartitionDensity()"].sample(random_state=0)[0]
print(
    "A drawn radius, texture, perimeter, area and smoothness:", draw.round(2).tolist()
)

area = WarpedWaveletRegressor().fit(train[:, :1], train[:, 3])
print(f"Area from radius, held-out R^2: {area.score(test[:, :1], test[:, 3]):.3f}")

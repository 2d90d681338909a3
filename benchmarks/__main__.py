"""Measure skpartition beside its peers, and print the tables of doc/benchmarks.md."""

import argparse
import platform
from importlib import import_module
from importlib.metadata import version

SECTIONS = [
    "density_accuracy",
    "density_ablation",
    "density_tables",
    "whole_tables",
    "density_jobs",
    "regression_accuracy",
    "regression_tables",
    "regression_labels",
    "regression_groups",
    "random_tables",
    "sieve_accuracy",
    "speed",
    "methods",
    "growth",
    "large",
    "threads",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--quick", action="store_true", help="about two minutes")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"unknown sections: {', '.join(sorted(unknown))}")
    packages = (f"{p} {version(p)}" for p in ("numpy", "scipy", "scikit-learn"))
    print(f"Python {platform.python_version()}", *packages, sep=", ")
    for name in args.sections or SECTIONS:
        table = import_module(f".{name}", __package__).report(args.quick)
        print(f"\n## {name}\n\n{table}", flush=True)

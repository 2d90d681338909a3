"""Compile every .pyx file. SKPARTITION_BOUNDSCHECK=1 makes a bounds-checked build."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CHECKED = os.environ.get("SKPARTITION_BOUNDSCHECK") == "1"
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "autotestdict": False,
    "auto_pickle": False,
}


class OptimisedBuild(build_ext):
    def build_extensions(self) -> None:
        self.parallel = os.cpu_count()
        # A user's CFLAGS would drop -O3. The next two let loops vectorise and change
        # no result, and debugging symbols only slow the build.
        if self.compiler.compiler_type != "msvc":
            for extension in self.extensions:
                extension.extra_compile_args += [
                    "-O3",
                    "-fno-math-errno",
                    "-fno-trapping-math",
                    "-g0",
                ]
        super().build_extensions()


extensions = [
    Extension(".".join(path.with_suffix("").parts), [path.as_posix()])
    for path in sorted(Path("skpartition").rglob("*.pyx"))
]
setup(
    ext_modules=cythonize(
        extensions,
        compiler_directives=DIRECTIVES,
        build_dir="build/checked" if CHECKED else "build/cython",
    ),
    cmdclass={"build_ext": OptimisedBuild},
)

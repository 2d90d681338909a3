"""Compile every .pyx file. SKPARTITION_BOUNDSCHECK=1 makes a bounds-checked build."""

import os
import sysconfig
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
# One wheel serves Python 3.15 and later, but free-threaded builds lack that ABI.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
# Cython's memoryview code is compiled once, here, and not into every module.
SHARED = Path("skpartition/_cyutility.c")

# These follow the user's flags, and so override them.
COMPILE_FLAGS = [
    "-O3",  # also cancels -Ofast
    "-fno-fast-math",  # it would break _vector.pxd, and every test for NaN
    "-fno-math-errno",  # these two let loops vectorise, and change no result
    "-fno-trapping-math",
    "-fno-plt",  # the stable ABI makes many small calls into Python
    "-g0",  # debugging symbols only slow the build
]
# Linking with fast math would flush subnormal numbers to zero in the whole process.
LINK_FLAGS = ["-O3", "-fno-fast-math", "-fno-unsafe-math-optimizations"]


class OptimisedBuild(build_ext):
    def build_extensions(self) -> None:
        self.parallel = os.cpu_count()
        for extension in self.extensions:
            if self.compiler.compiler_type == "msvc":
                extension.extra_compile_args = ["/fp:precise"]
            else:
                extension.extra_compile_args = COMPILE_FLAGS
                extension.extra_link_args = LINK_FLAGS
        super().build_extensions()


def module_name(path: Path) -> str:
    return ".".join(path.with_suffix("").parts)


extensions = [
    Extension(
        module_name(path),
        [path.as_posix()],
        define_macros=[("Py_LIMITED_API", "0x030F0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
    )
    for path in [SHARED, *sorted(Path("skpartition").rglob("*.pyx"))]
]
setup(
    ext_modules=cythonize(
        extensions,
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=module_name(SHARED),
        build_dir="build/checked" if CHECKED else "build/cython",
    ),
    cmdclass={"build_ext": OptimisedBuild},
    options={"bdist_wheel": {"py_limited_api": "cp315"}} if STABLE_ABI else {},
)

"""Builds cgcore/ into conjugrad._core.

CONJUGRAD_OPENMP=0 leaves threads out. CONJUGRAD_CHECKED=1 adds bounds checks and sanitizers.
"""

import os
from glob import glob
from pathlib import Path
from tempfile import TemporaryDirectory

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

CHECKED = os.environ.get("CONJUGRAD_CHECKED") == "1"
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-fno-wrapv", "-O1", "-g1"]


class BuildCore(build_ext):
    def build_extension(self, ext: Extension) -> None:
        if self.compiler.compiler_type == "msvc":
            ext.extra_compile_args = ["/std:c11"]
        else:
            flags = SANITIZE if CHECKED else ["-O3", "-g0"]
            if os.environ.get("CONJUGRAD_OPENMP") != "0" and self.links_openmp():
                flags = [*flags, "-fopenmp"]
            ext.extra_compile_args = [*flags, "-ffp-contract=fast"]
            ext.extra_link_args = flags
        super().build_extension(ext)

    def links_openmp(self) -> bool:
        """Apple's compiler has no OpenMP, and older ones lack the call that makes fork safe."""
        with TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(
                "#include <omp.h>\n"
                "int main(void) { return omp_pause_resource_all(omp_pause_soft); }"
            )
            flag = ["-fopenmp"]
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=flag)
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=flag)
            except (CompileError, LinkError):
                return False
        return True


core = Extension(
    "conjugrad._core",
    ["cgcore/_core.pyx", *sorted(glob("cgcore/tiles/*.c"))],
    include_dirs=["cgcore/tiles"],
    depends=sorted(glob("cgcore/tiles/*.h")),
)
directives = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "cpow": True,
    "auto_pickle": False,
}
setup(
    ext_modules=cythonize(
        [core],
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives=directives,
    ),
    cmdclass={"build_ext": BuildCore},
)

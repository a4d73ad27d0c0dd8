"""Builds each .pyx of cgcore/ into a module of the package conjugrad._core.

CONJUGRAD_OPENMP=0 leaves threads out. CONJUGRAD_CHECKED=1 adds bounds checks and sanitizers.
"""

import os
import shutil
from glob import glob
from pathlib import Path
from tempfile import TemporaryDirectory

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

CHECKED = os.environ.get("CONJUGRAD_CHECKED") == "1"
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-fno-wrapv", "-O1", "-g1"]
BUILD = Path("build", "checked" if CHECKED else "cython")
WORKERS = min(os.cpu_count() or 1, 8)

TILES = "cgcore/kernels/tiles"
SIMD, THREADS = "conjugrad._core.kernels.simd", "conjugrad._core.kernels.threads"
# Cython's support code for memoryviews, compiled once and not into every module.
SHARED = "conjugrad._core._cython"
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "cpow": True,
    "auto_pickle": False,
    "binding": False,
}


class BuildCore(build_ext):
    def build_extensions(self) -> None:
        self.parallel = self.parallel or WORKERS
        for ext in self.extensions:
            if self.compiler.compiler_type == "msvc":
                ext.extra_compile_args = ["/std:c11"]
                continue
            flags = SANITIZE if CHECKED else ["-O3", "-g0"]
            wants_openmp = ext.name == THREADS and os.environ.get("CONJUGRAD_OPENMP") != "0"
            if wants_openmp and self.links_openmp():
                flags = [*flags, "-fopenmp"]
            ext.extra_compile_args = [*flags, "-ffp-contract=fast"]
            ext.extra_link_args = flags
        super().build_extensions()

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


def extensions() -> list[Extension]:
    # Cython finds a .pxd by its package's path, so it reads a copy of cgcore/ under that path.
    root = BUILD / "source"
    core = root / "conjugrad" / "_core"
    shutil.rmtree(root, ignore_errors=True)
    shutil.copytree("cgcore", core, ignore=shutil.ignore_patterns("tiles"))
    for folder in root.glob("*/**/"):
        (folder / "__init__.py").touch()
    modules = [Extension(SHARED, [str(BUILD / "_cython.c")])]
    for source in sorted(core.glob("*/*.pyx")):
        name = ".".join(source.relative_to(root).with_suffix("").parts)
        sources = [str(source), *sorted(glob(f"{TILES}/*.c") if name == SIMD else [])]
        headers = sorted(glob(f"{TILES}/*.h" if name == SIMD else f"{TILES}/tiles.h"))
        modules.append(Extension(name, sources, include_dirs=[TILES], depends=headers))
    return cythonize(
        modules,
        build_dir=str(BUILD / "c"),
        include_path=[str(root)],
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=SHARED,
        nthreads=WORKERS,
    )


# Cython's worker processes may import this file.
if __name__ == "__main__":
    setup(ext_modules=extensions(), cmdclass={"build_ext": BuildCore})

"""Compile each Cython module beside its source, for a wheel or an editable install."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from Cython.Build import cythonize
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension


class Compile(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        core = Path(self.root, "core")
        for source in sorted(core.rglob("*.pyx")):
            module = ".".join(source.relative_to(core).with_suffix("").parts)
            build_data["artifacts"].append(f"/{compiled(source, module).relative_to(self.root)}")
        build_data.update(pure_python=False, infer_tag=True)


def compiled(source: Path, module: str) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copy(source, scratch)
        modules = cythonize(Extension(module, [copy], extra_compile_args=["-O3", "-g0"]))
        build = Distribution({"ext_modules": modules}).get_command_obj("build_ext")
        build.build_lib = build.build_temp = scratch
        build.ensure_finalized()
        build.run()
        built = Path(build.get_ext_fullpath(module))
        # Replaced whole, because a running program may have the old one mapped.
        staged = shutil.copy(built, source.with_name(f".{built.name}"))
        return Path(staged).replace(source.with_name(built.name))

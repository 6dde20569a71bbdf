"""The step of setuptools that adds include/ to the `warpline` package.

Mapping that folder to a package in pyproject.toml would make an editable install an import hook,
which loses to any folder named warpline in the working directory, such as the checkout itself.
"""

import shutil
from pathlib import Path

from setuptools.command.build_py import build_py


class BuildWithHeaders(build_py):  # type: ignore[misc]
    def run(self) -> None:
        if self.editable_mode:
            return
        # setuptools reuses this folder, and would ship files that have since been deleted.
        for package in self.packages:
            shutil.rmtree(Path(self.build_lib, *package.split(".")), ignore_errors=True)
        super().run()
        shutil.copytree("include", Path(self.build_lib, "warpline", "include"))

    def get_source_files(self) -> list[str]:
        """What a source distribution holds."""
        headers = map(str, Path("include").rglob("*.cuh"))
        return [*super().get_source_files(), *headers, "python/build_step.py"]

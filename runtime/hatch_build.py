"""Builds the runtime from tokgraph's own source files. A link would not survive Windows."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SharedSources(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        source = here if (here / "PKG-INFO").exists() else here.parent  # an sdist has its own copy
        for name, target in [("tokgraph", "tokgraph"), ("LICENSE", self._licence_path())]:
            build_data["force_include"][str(source / name)] = target

    def _licence_path(self) -> str:
        return "LICENSE" if self.target_name == "sdist" else "tokgraph/LICENSE"

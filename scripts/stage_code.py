"""Rewrite the code that each stage lists in dvc.yaml to be the code that it imports."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGES = ("pipeline", "tokgraph")
CODE_LINES = rf"(?:^ +- (?:{'|'.join(PACKAGES)})/\S+\.py\n)+"


def imported_files(module: str) -> set[str]:
    """The project's files that importing `module` can load, in functions too."""
    files: set[str] = set()
    waiting = [module]
    while waiting:
        name = waiting.pop()
        stem = name.replace(".", "/")
        file = next((f for f in (f"{stem}.py", f"{stem}/__init__.py") if (ROOT / f).is_file()), "")
        if file and file not in files and name.startswith(PACKAGES):
            files.add(file)
            tree = ast.parse((ROOT / file).read_text(encoding="utf-8"))
            waiting += [name.rpartition(".")[0], *_imports(tree)]
    return files


def with_current_code(pipeline: str) -> str:
    def listed(match: re.Match[str]) -> str:
        module = re.findall(r"python -m (pipeline\.\w+)", pipeline[: match.start()])[-1]
        indent = match[0][: match[0].index("-")]
        return "".join(f"{indent}- {file}\n" for file in sorted(imported_files(module)))

    return re.sub(CODE_LINES, listed, pipeline, flags=re.MULTILINE)


def _imports(node: ast.AST) -> list[str]:
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return []
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
    return [name for child in ast.iter_child_nodes(node) for name in _imports(child)]


if __name__ == "__main__":
    path = ROOT / "dvc.yaml"
    path.write_text(with_current_code(path.read_text(encoding="utf-8")), encoding="utf-8")

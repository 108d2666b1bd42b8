"""Knowing an encoder by its files, wherever they lie and whatever the folder is called."""

import hashlib
import json
import re
from pathlib import Path

from tokgraph.base.files import read_json

# intfloat's e5 models need a prefix that none of their files states. These are their digests.
E5_DIGESTS = {
    "543075f6be882a24d8a2f0d2d084ab63",  # e5-small-v2
    "c0f97e5f8afa8055a38c20af3efdab59",  # e5-base-v2
    "66294fe487f81153c822720aa4ce5f5a",  # e5-large-v2
}
E5_NAME = r"\be5-(small|base|large)"


def weights_digest(folder: Path) -> str | None:
    """A hash of the start of each weight matrix: quick, and the same after `save_pretrained`."""
    starts = []
    for path in folder.glob("model*.safetensors"):
        with path.open("rb") as file:
            size = int.from_bytes(file.read(8), "little")
            for name, tensor in json.loads(file.read(min(size, 10**8))).items():
                is_learned = re.search(r"(layer|block|embeddings).*weight$", name)
                if is_learned and len(tensor["shape"]) == 2:
                    file.seek(8 + size + tensor["data_offsets"][0])
                    starts.append(file.read(64))
    return hashlib.sha256(b"".join(sorted(starts))).hexdigest()[:32] if starts else None


def trained_prefix(name: str, folder: Path) -> str:
    """What the encoder expects before a text that is to be classified."""
    path = folder / "config_sentence_transformers.json"
    stated = read_json(path) if path.is_file() else {}
    prompts = {key.lower(): text for key, text in (stated.get("prompts") or {}).items()}
    for key in ("classification", str(stated.get("default_prompt_name")).lower(), "query"):
        if prompts.get(key):
            return prompts[key]
    # The Hub's cache has the name two folders up, and a model card has it among its results.
    names = [Path(name).name, *re.findall(r"models--([^/\\]+)", str(folder.resolve()))]
    names.append(Path(read_json(folder / "config.json").get("_name_or_path", "")).name)
    if (folder / "README.md").is_file():
        card = (folder / "README.md").read_text(encoding="utf-8", errors="replace")
        names += re.findall(r"^- name: (.*)", card, re.MULTILINE)
    is_e5 = re.search(E5_NAME, " ".join(names)) or weights_digest(folder) in E5_DIGESTS
    return "query: " if is_e5 else ""

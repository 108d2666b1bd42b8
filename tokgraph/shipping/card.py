"""The README.md of an export, with code that runs it without tokgraph."""

import textwrap
from collections.abc import Sequence

from tokgraph.exports.folder import ExportedView
from tokgraph.exports.student import MOST_CHARS
from tokgraph.exports.words import PATTERN, STEM
from tokgraph.model.calibration import LEANING
from tokgraph.model.card import card_blocks
from tokgraph.model.record import Model
from tokgraph.model.task import MultiLabel
from tokgraph.shipping.distillation import Lesson

CARD = """\
---
library_name: tokgraph
pipeline_tag: text-classification
---

# An exported tokgraph text classifier

This folder is all that is needed: no torch, no model hub and no network.

```
tokgraph predict THIS_FOLDER texts.csv -o predictions.csv
tokgraph serve THIS_FOLDER
```

{contents}

## The model that it came from

{facts}

## Classes

{classes}

## Without tokgraph

In this folder, after `pip install {packages}`:

```python
{code}
```
{remark}"""

FULL = """\
It holds the encoder ({precision}), whose own licence applies, and the network. Against the model,
they give {agreement}."""

STUDENT = """\
**Its student holds words of the unlabelled texts that taught it**: every word, which
`student-words.txt` lists, and every pair of neighbouring words. From those, names, numbers and
parts of the texts can be read. Share this folder only with those who may see these texts."""

FULL_CODE = """\
import json, os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np, onnxruntime, safetensors.numpy, tokenizers

text, logits = "Where is my parcel?", 0
model = json.load(open("model.json", encoding="utf-8"))
for n, view in enumerate(filter(None, [model, model["second"]]), 1):
    prefix = view["encoder"]["prefix"]
    tokens = tokenizers.Tokenizer.from_file(f"tokenizer-{n}.json").encode(prefix + text)
    ids, ends = np.array([tokens.ids]), np.array(tokens.offsets)[:, 1]
    encoder = onnxruntime.InferenceSession(f"encoder-{n}.onnx")
    (features,) = encoder.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids)})
    nodes = features[ends > len(prefix)]  # without special tokens and the prefix
    network = onnxruntime.InferenceSession(f"network-{n}.onnx")
    logits += network.run(None, {"nodes": nodes, "graph": np.zeros(len(nodes), int)})[0][0]
"""

STUDENT_CODE = f"""\
import json, re
import numpy as np, safetensors.numpy

text = "Where is my parcel?"
model = json.load(open("model.json", encoding="utf-8"))
student = safetensors.numpy.load_file("student.safetensors")
words = open("student-words.txt", encoding="utf-8").read().split("\\n")
row = {{key: n for n, key in enumerate(words + list(map(tuple, student["pairs"].tolist())))}}
found = re.findall(r"{PATTERN}", text[:{MOST_CHARS}].lower())
own = [row.get(word, row.get(word[:{STEM}])) for word in found]
rows = [n for n in own + list(map(row.get, zip(own, own[1:]))) if n is not None]
total = student["table"][rows].astype(float).sum(0) / len(own) ** 0.5
logits = (total @ student["head"] + student["bias"])[:-1]
"""

CALIBRATED = """\
stored = safetensors.numpy.load_file(model["weights"])
logits = stored["calibration.scale"] * logits + {offsets}
"""
OFFSETS = 'stored["calibration.offsets"]'
LEANING_OFFSETS = f'{LEANING} * np.log(stored["calibration.shares"])'
ONE_LABEL = 'print(model["classes"][logits.argmax()])'
SEVERAL_LABELS = """\
probabilities = 1 / (1 + np.exp(-logits))
print([c for c, p in zip(model["classes"], probabilities) if p >= model["threshold"]])"""

REMARK = """
That runs the full model. tokgraph also spells out the emoji that the tokenizer lacks.
"""


def export_card(
    model: Model, views: Sequence[ExportedView], agreement: str, lesson: Lesson | None
) -> str:
    contents = []
    if views:
        precision = " and ".join(view.precision for view in views)
        contents.append(FULL.format(precision=precision, agreement=agreement))
    if lesson:
        contents += [STUDENT, " ".join(lesson.lines(alone=not views))]
    several = isinstance(model.task, MultiLabel)
    offsets = OFFSETS if several or model.about.recipe.train.balanced else LEANING_OFFSETS
    code = [
        FULL_CODE if views else STUDENT_CODE,
        CALIBRATED.format(offsets=offsets) if model.calibration else "",
        SEVERAL_LABELS if several else ONE_LABEL,
    ]
    return CARD.format(
        contents="\n\n".join(textwrap.fill(part, 100, break_on_hyphens=False) for part in contents),
        packages='onnxruntime safetensors "tokenizers<1"' if views else "numpy safetensors",
        code="".join(code),
        remark=REMARK if views else "",
        **card_blocks(model),
    )

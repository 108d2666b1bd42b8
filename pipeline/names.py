"""Embed the class names, for the recipes that learn from them."""

from pipeline.stage import ARTIFACTS, CACHE, SETTINGS, run, views
from tokgraph.base.files import read_json, write_json
from tokgraph.base.progress import in_chunks
from tokgraph.tokens.class_names import class_prompts, name_texts
from tokgraph.tokens.parquet import SHARD_TEXTS
from tokgraph.tokens.spec import EncoderSpec


def main(corpus: str, recipe: str) -> None:
    folder = ARTIFACTS / corpus / recipe
    wanted = read_json(SETTINGS / corpus / recipe / "naming.json")
    classes = read_json(ARTIFACTS / corpus / "classes.json")
    worded = [[name] for name in name_texts(classes) if wanted]
    if wanted == "prompts" and worded:
        worded = class_prompts(dict.fromkeys(classes, ""))
    for view in views(folder):
        write_json(folder / "names" / view / "texts.json", worded)
        if texts := [text for own in worded for text in own]:
            # Imported here, so that other recipes do not wait for torch.
            from tokgraph.encoding.embedding import embed
            from tokgraph.encoding.encoder import Encoder
            from tokgraph.encoding.runtime import Runtime
            from tokgraph.encoding.stores import DiskStore
            from tokgraph.tokens.tokenizer import Tokenizer

            spec = EncoderSpec.from_dict(read_json(folder / view / "encoder.json"))
            shards = map(Tokenizer(spec), in_chunks(texts, "Tokenizing", SHARD_TEXTS))
            encoder, output = Encoder(spec, Runtime.resolve()), folder / "names" / view
            embed(encoder, DiskStore(CACHE), shards, len(texts), output)


if __name__ == "__main__":
    run(main)

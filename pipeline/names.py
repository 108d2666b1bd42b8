"""Embed the class names, for the recipes that learn from them."""

from pipeline.stage import ARTIFACTS, CACHE, SETTINGS, run
from tokgraph.base.files import read_json, write_json
from tokgraph.tokens.class_names import name_texts
from tokgraph.tokens.spec import EncoderSpec


def main(corpus: str, recipe: str) -> None:
    folder = ARTIFACTS / corpus / recipe
    wanted = read_json(SETTINGS / corpus / recipe / "class_names.json")
    texts = name_texts(read_json(ARTIFACTS / corpus / "classes.json")) if wanted else []
    write_json(folder / "names/texts.json", texts)
    if texts:
        # Imported here, so that other recipes do not wait for torch.
        from tokgraph.encoding.embedding import embed
        from tokgraph.encoding.encoder import Encoder
        from tokgraph.encoding.runtime import Runtime
        from tokgraph.encoding.stores import DiskStore
        from tokgraph.tokens.tokenizer import Tokenizer

        spec = EncoderSpec.from_dict(read_json(folder / "encoder.json"))
        encoder, tokens = Encoder(spec, Runtime.resolve()), Tokenizer(spec)(texts)
        embed(encoder, DiskStore(CACHE), [tokens], len(texts), folder / "names")


if __name__ == "__main__":
    run(main)

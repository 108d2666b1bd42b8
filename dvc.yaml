# DVC does not follow imports, so each stage lists its code; a test holds the lists to the imports.
stages:
  check:
    cmd: python -m pipeline.check
    params:
      - params.yaml:
    deps:
      - pipeline/methods
      - pipeline/__init__.py
      - pipeline/check.py
      - pipeline/corpus.py
      - pipeline/stage.py
      - tokgraph/__init__.py
      - tokgraph/base/__init__.py
      - tokgraph/base/errors.py
      - tokgraph/base/files.py
      - tokgraph/base/progress.py
      - tokgraph/base/wording.py
      - tokgraph/baselines/__init__.py
      - tokgraph/baselines/bertgcn.py
      - tokgraph/baselines/common/__init__.py
      - tokgraph/baselines/common/lookup.py
      - tokgraph/baselines/common/matrices.py
      - tokgraph/baselines/common/precision.py
      - tokgraph/baselines/common/svm.py
      - tokgraph/baselines/common/tagging.py
      - tokgraph/baselines/common/task.py
      - tokgraph/baselines/common/topics.py
      - tokgraph/baselines/common/training.py
      - tokgraph/baselines/common/tuning.py
      - tokgraph/baselines/common/vectors.py
      - tokgraph/baselines/common/words.py
      - tokgraph/baselines/encoder_lr.py
      - tokgraph/baselines/finetune.py
      - tokgraph/baselines/hgat.py
      - tokgraph/baselines/hypergat.py
      - tokgraph/baselines/lda_svm.py
      - tokgraph/baselines/setfit.py
      - tokgraph/baselines/shine.py
      - tokgraph/baselines/simplestc.py
      - tokgraph/baselines/texting.py
      - tokgraph/baselines/tfidf_svm.py
      - tokgraph/baselines/wide_mlp.py
      - tokgraph/corpora.py
      - tokgraph/encoding/__init__.py
      - tokgraph/encoding/batches.py
      - tokgraph/encoding/cache.py
      - tokgraph/encoding/device.py
      - tokgraph/encoding/embedding.py
      - tokgraph/encoding/encoder.py
      - tokgraph/encoding/linears.py
      - tokgraph/encoding/packing.py
      - tokgraph/encoding/shards.py
      - tokgraph/encoding/source.py
      - tokgraph/encoding/spec.py
      - tokgraph/encoding/tokenizer.py
      - tokgraph/encoding/tokens.py
      - tokgraph/imports.py
      - tokgraph/learning/__init__.py
      - tokgraph/learning/edges.py
      - tokgraph/learning/examples.py
      - tokgraph/learning/graphs.py
      - tokgraph/learning/splits.py
      - tokgraph/learning/training.py
      - tokgraph/learning/vectors.py
      - tokgraph/params.py
      - tokgraph/recipes.py
      - tokgraph/settings.py
      - tokgraph/tables/__init__.py
      - tokgraph/tables/arrow.py
      - tokgraph/tables/columns.py
      - tokgraph/tables/corpus.py
      - tokgraph/tables/decoding.py
      - tokgraph/tables/delimited.py
      - tokgraph/tables/formulas.py
      - tokgraph/tables/header.py
      - tokgraph/tables/labels.py
      - tokgraph/tables/limits.py
      - tokgraph/tables/lines.py
      - tokgraph/tables/reader.py
      - tokgraph/tables/rows.py
      - tokgraph/tables/sheets.py
      - tokgraph/tables/splitting.py
      - tokgraph/tables/table.py
      - tokgraph/tables/workbook.py
    outs:
      - artifacts/_settings

  corpus:
    foreach: ${corpora}
    do:
      cmd: python -m pipeline.corpus ${key}
      params:
        - corpora.${key}
        - split
      deps:
        - ${item.path}
        - pipeline/__init__.py
        - pipeline/corpus.py
        - pipeline/stage.py
        - tokgraph/__init__.py
        - tokgraph/base/__init__.py
        - tokgraph/base/errors.py
        - tokgraph/base/files.py
        - tokgraph/base/wording.py
        - tokgraph/corpora.py
        - tokgraph/learning/__init__.py
        - tokgraph/learning/splits.py
        - tokgraph/params.py
        - tokgraph/recipes.py
        - tokgraph/settings.py
        - tokgraph/tables/__init__.py
        - tokgraph/tables/arrow.py
        - tokgraph/tables/columns.py
        - tokgraph/tables/corpus.py
        - tokgraph/tables/decoding.py
        - tokgraph/tables/delimited.py
        - tokgraph/tables/formulas.py
        - tokgraph/tables/header.py
        - tokgraph/tables/labels.py
        - tokgraph/tables/limits.py
        - tokgraph/tables/lines.py
        - tokgraph/tables/reader.py
        - tokgraph/tables/rows.py
        - tokgraph/tables/sheets.py
        - tokgraph/tables/splitting.py
        - tokgraph/tables/table.py
        - tokgraph/tables/workbook.py
      outs:
        - artifacts/${key}/texts.parquet
        - artifacts/${key}/labels.parquet
        - artifacts/${key}/classes.json
        - artifacts/${key}/splits.parquet

  tokenize:
    matrix:
      corpus: ${corpora}
      recipe: ${recipes}
    cmd: python -m pipeline.tokenize ${item.corpus} ${item.recipe}
    deps:
      - artifacts/${item.corpus}/texts.parquet
      - artifacts/_settings/${item.corpus}/${item.recipe}/encoder.json
      - pipeline/__init__.py
      - pipeline/stage.py
      - pipeline/tokenize.py
      - tokgraph/__init__.py
      - tokgraph/base/__init__.py
      - tokgraph/base/errors.py
      - tokgraph/base/files.py
      - tokgraph/encoding/__init__.py
      - tokgraph/encoding/source.py
      - tokgraph/encoding/spec.py
      - tokgraph/encoding/tokenizer.py
      - tokgraph/encoding/tokens.py
    outs:
      - artifacts/${item.corpus}/${item.recipe}/encoder.json
      - artifacts/${item.corpus}/${item.recipe}/tokens.parquet

  embed:
    matrix:
      corpus: ${corpora}
      recipe: ${recipes}
    cmd: python -m pipeline.embed ${item.corpus} ${item.recipe}
    deps:
      - artifacts/${item.corpus}/${item.recipe}/encoder.json
      - artifacts/${item.corpus}/${item.recipe}/tokens.parquet
      - pipeline/__init__.py
      - pipeline/embed.py
      - pipeline/stage.py
      - tokgraph/__init__.py
      - tokgraph/base/__init__.py
      - tokgraph/base/errors.py
      - tokgraph/base/files.py
      - tokgraph/base/progress.py
      - tokgraph/encoding/__init__.py
      - tokgraph/encoding/batches.py
      - tokgraph/encoding/cache.py
      - tokgraph/encoding/cluster.py
      - tokgraph/encoding/device.py
      - tokgraph/encoding/embedding.py
      - tokgraph/encoding/encoder.py
      - tokgraph/encoding/linears.py
      - tokgraph/encoding/packing.py
      - tokgraph/encoding/shards.py
      - tokgraph/encoding/source.py
      - tokgraph/encoding/spec.py
      - tokgraph/encoding/tokens.py
      - tokgraph/imports.py
    outs:
      - artifacts/${item.corpus}/${item.recipe}/features

  pace:
    matrix:
      corpus: ${corpora}
      recipe: ${recipes}
    cmd: python -m pipeline.pace ${item.corpus} ${item.recipe}
    deps:
      - artifacts/${item.corpus}/${item.recipe}/encoder.json
      - artifacts/${item.corpus}/${item.recipe}/tokens.parquet
      - pipeline/__init__.py
      - pipeline/pace.py
      - pipeline/stage.py
      - tokgraph/__init__.py
      - tokgraph/base/__init__.py
      - tokgraph/base/errors.py
      - tokgraph/base/files.py
      - tokgraph/encoding/__init__.py
      - tokgraph/encoding/batches.py
      - tokgraph/encoding/device.py
      - tokgraph/encoding/encoder.py
      - tokgraph/encoding/linears.py
      - tokgraph/encoding/packing.py
      - tokgraph/encoding/source.py
      - tokgraph/encoding/spec.py
      - tokgraph/encoding/tokens.py
    outs:
      - results/scores/${item.corpus}/${item.recipe}.encoder.json:
          cache: false

  graph:
    matrix:
      corpus: ${corpora}
      recipe: ${recipes}
    cmd: python -m pipeline.graph ${item.corpus} ${item.recipe}
    deps:
      - artifacts/${item.corpus}/${item.recipe}/tokens.parquet
      - artifacts/_settings/${item.corpus}/${item.recipe}/graph.json
      - pipeline/__init__.py
      - pipeline/graph.py
      - pipeline/stage.py
      - tokgraph/__init__.py
      - tokgraph/base/__init__.py
      - tokgraph/base/errors.py
      - tokgraph/base/files.py
      - tokgraph/encoding/__init__.py
      - tokgraph/encoding/shards.py
      - tokgraph/encoding/tokens.py
      - tokgraph/learning/__init__.py
      - tokgraph/learning/edges.py
    outs:
      - artifacts/${item.corpus}/${item.recipe}/edges

  names:
    matrix:
      corpus: ${corpora}
      recipe: ${recipes}
    cmd: python -m pipeline.names ${item.corpus} ${item.recipe}
    deps:
      - artifacts/${item.corpus}/classes.json
      - artifacts/${item.corpus}/${item.recipe}/encoder.json
      - artifacts/_settings/${item.corpus}/${item.recipe}/class_names.json
      - pipeline/__init__.py
      - pipeline/names.py
      - pipeline/stage.py
      - tokgraph/__init__.py
      - tokgraph/base/__init__.py
      - tokgraph/base/errors.py
      - tokgraph/base/files.py
      - tokgraph/base/progress.py
      - tokgraph/class_names.py
      - tokgraph/encoding/__init__.py
      - tokgraph/encoding/batches.py
      - tokgraph/encoding/cache.py
      - tokgraph/encoding/device.py
      - tokgraph/encoding/embedding.py
      - tokgraph/encoding/encoder.py
      - tokgraph/encoding/linears.py
      - tokgraph/encoding/packing.py
      - tokgraph/encoding/shards.py
      - tokgraph/encoding/source.py
      - tokgraph/encoding/spec.py
      - tokgraph/encoding/tokenizer.py
      - tokgraph/encoding/tokens.py
      - tokgraph/imports.py
    outs:
      - artifacts/${item.corpus}/${item.recipe}/names

  dataset:
    matrix:
      corpus: ${corpora}
      recipe: ${recipes}
    cmd: python -m pipeline.dataset ${item.corpus} ${item.recipe}
    deps:
      - artifacts/${item.corpus}/texts.parquet
      - artifacts/${item.corpus}/labels.parquet
      - artifacts/${item.corpus}/classes.json
      - artifacts/${item.corpus}/splits.parquet
      - artifacts/${item.corpus}/${item.recipe}/features
      - artifacts/${item.corpus}/${item.recipe}/edges
      - pipeline/__init__.py
      - pipeline/dataset.py
      - pipeline/stage.py
      - tokgraph/__init__.py
      - tokgraph/base/__init__.py
      - tokgraph/base/errors.py
      - tokgraph/base/files.py
      - tokgraph/corpora.py
      - tokgraph/encoding/__init__.py
      - tokgraph/encoding/shards.py
      - tokgraph/encoding/tokens.py
      - tokgraph/learning/__init__.py
      - tokgraph/learning/edges.py
      - tokgraph/learning/examples.py
      - tokgraph/learning/graphs.py
      - tokgraph/learning/splits.py
    outs:
      - artifacts/${item.corpus}/${item.recipe}/datasets

  train:
    matrix:
      corpus: ${corpora}
      recipe: ${recipes}
    cmd: python -m pipeline.train ${item.corpus} ${item.recipe}
    params:
      - recipes.${item.recipe}
      - split.seeds
    deps:
      - artifacts/${item.corpus}/labels.parquet
      - artifacts/${item.corpus}/classes.json
      - artifacts/${item.corpus}/${item.recipe}/encoder.json
      - artifacts/${item.corpus}/${item.recipe}/features
      - artifacts/${item.corpus}/${item.recipe}/edges
      - artifacts/${item.corpus}/${item.recipe}/datasets
      - artifacts/${item.corpus}/${item.recipe}/names
      - pipeline/__init__.py
      - pipeline/stage.py
      - pipeline/train.py
      - tokgraph/__init__.py
      - tokgraph/base/__init__.py
      - tokgraph/base/errors.py
      - tokgraph/base/files.py
      - tokgraph/base/progress.py
      - tokgraph/card.py
      - tokgraph/corpora.py
      - tokgraph/encoding/__init__.py
      - tokgraph/encoding/device.py
      - tokgraph/encoding/shards.py
      - tokgraph/encoding/source.py
      - tokgraph/encoding/spec.py
      - tokgraph/encoding/tokens.py
      - tokgraph/learning/__init__.py
      - tokgraph/learning/crossfit.py
      - tokgraph/learning/edges.py
      - tokgraph/learning/ensemble.py
      - tokgraph/learning/examples.py
      - tokgraph/learning/folds.py
      - tokgraph/learning/gat.py
      - tokgraph/learning/graphs.py
      - tokgraph/learning/holdout.py
      - tokgraph/learning/linear.py
      - tokgraph/learning/members.py
      - tokgraph/learning/self_training.py
      - tokgraph/learning/splits.py
      - tokgraph/learning/stacking.py
      - tokgraph/learning/training.py
      - tokgraph/learning/trust.py
      - tokgraph/learning/vectors.py
      - tokgraph/learning/workers.py
      - tokgraph/metrics.py
      - tokgraph/model.py
      - tokgraph/params.py
      - tokgraph/recipes.py
      - tokgraph/results.py
      - tokgraph/settings.py
      - tokgraph/storage.py
    outs:
      - results/runs/${item.corpus}/${item.recipe}
    plots:
      - results/scores/${item.corpus}/${item.recipe}.json:
          cache: false
          template: scatter
          x: seed
          y: accuracy
      - results/plots/${item.corpus}/${item.recipe}-curve.json:
          x: epoch
          y: validation_accuracy
      - results/plots/${item.corpus}/${item.recipe}-confusion.json:
          template: pipeline/confusion.json
          x: predicted
          y: actual

  baseline:
    matrix:
      corpus: ${corpora}
      method: ${baselines}
    cmd: python -m pipeline.baseline ${item.corpus} ${item.method}
    deps:
      # Its settings, its encoder's, and a fingerprint of its own code.
      - artifacts/_settings/${item.corpus}/${item.method}.json
      - artifacts/${item.corpus}/texts.parquet
      - artifacts/${item.corpus}/labels.parquet
      - artifacts/${item.corpus}/classes.json
      - artifacts/${item.corpus}/splits.parquet
      - pipeline/__init__.py
      - pipeline/baseline.py
      - pipeline/stage.py
      - tokgraph/__init__.py
      - tokgraph/base/__init__.py
      - tokgraph/base/errors.py
      - tokgraph/base/files.py
      - tokgraph/baselines/__init__.py
      - tokgraph/baselines/common/__init__.py
      - tokgraph/baselines/common/lookup.py
      - tokgraph/baselines/common/runner.py
      - tokgraph/baselines/common/task.py
      - tokgraph/corpora.py
      - tokgraph/encoding/__init__.py
      - tokgraph/encoding/source.py
      - tokgraph/encoding/spec.py
      - tokgraph/learning/__init__.py
      - tokgraph/learning/splits.py
      - tokgraph/metrics.py
      - tokgraph/results.py
      - tokgraph/settings.py
    outs:
      - results/runs/${item.corpus}/${item.method}
    plots:
      - results/scores/${item.corpus}/${item.method}.json:
          cache: false
          template: scatter
          x: seed
          y: accuracy
      - results/plots/${item.corpus}/${item.method}-confusion.json:
          template: pipeline/confusion.json
          x: predicted
          y: actual

  aggregate:
    cmd: python -m pipeline.aggregate
    params:
      - corpora
      - recipes
      - baselines
    deps:
      - results/scores
      - pipeline/__init__.py
      - pipeline/aggregate.py
      - pipeline/stage.py
      - tokgraph/__init__.py
      - tokgraph/base/__init__.py
      - tokgraph/base/errors.py
      - tokgraph/base/files.py
      - tokgraph/corpora.py
      - tokgraph/learning/__init__.py
      - tokgraph/learning/splits.py
      - tokgraph/metrics.py
      - tokgraph/params.py
      - tokgraph/recipes.py
      - tokgraph/results.py
      - tokgraph/settings.py
    metrics:
      - results/metrics.json:
          cache: false

  report:
    cmd: python -m pipeline.report
    params:
      - corpora
      - split
    deps:
      - artifacts/_settings/methods.json
      - results/scores
      - tokgraph/templates/chart.svg
      - tokgraph/templates/page.html
      - tokgraph/templates/picture.svg
      - tokgraph/templates/report.html
      - pipeline/__init__.py
      - pipeline/report.py
      - pipeline/stage.py
      - tokgraph/__init__.py
      - tokgraph/base/__init__.py
      - tokgraph/base/errors.py
      - tokgraph/base/files.py
      - tokgraph/corpora.py
      - tokgraph/learning/__init__.py
      - tokgraph/learning/splits.py
      - tokgraph/metrics.py
      - tokgraph/pages.py
      - tokgraph/params.py
      - tokgraph/recipes.py
      - tokgraph/report/__init__.py
      - tokgraph/report/charts.py
      - tokgraph/report/comparison.py
      - tokgraph/report/details.py
      - tokgraph/report/formats.py
      - tokgraph/report/grids.py
      - tokgraph/report/output.py
      - tokgraph/report/published.py
      - tokgraph/report/significance.py
      - tokgraph/results.py
      - tokgraph/settings.py
      - tokgraph/tables/__init__.py
      - tokgraph/tables/formulas.py
      - tokgraph/tables/limits.py
      - tokgraph/tables/sinks.py
    outs:
      - results/report.html
      - results/tables

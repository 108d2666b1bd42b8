# docs/pipeline.md explains the stages, and docs/recipes.md every setting.

corpora:
  # One line per corpus. Optional: text_column, label_column, label_separator, no_header, encoding.
  mr: {path: data/raw/mr.csv}

split:
  shots: 20  # training texts per class, and as many again for validation
  seeds: [0, 1, 2, 3, 4]

# Each entry runs the preset of its name, changed by the values given here.
recipes:
  paper:
    encoder:
      name: google-bert/bert-base-uncased
      layers: [-1]
      max_length: 128
      # The paper's own choice for Twitter:
      # per_corpus: {twitter: {name: Twitter/twhin-bert-base}}
    graph:
      n_hops: 1
    train:
      learning_rate: 5.0e-5
      epochs: 200
      batch_size: 8
  default:
    encoder:
      name: intfloat/e5-base-v2
      layers: [17%, 83%, 100%]
      max_length: 256
    graph:
      n_hops: 1
    train:
      learning_rate: 1.0e-3
      epochs: 12
      unlabelled: false  # true also learns from the other texts, the test texts among them

# Other methods on the same splits; docs/baselines.md lists all, with their settings.
baselines:
  tfidf_svm: {}
  lda_svm: {}
  wide_mlp: {}
  encoder_lr: {}

# The defaults, recipes and search spaces of a release. Never edit: see releases.py.
bivaegan:
  defaults: {pool: auto, margin: 0.0, eval_every: 5, checkpoint_seconds: 30.0, prior: cpe, variant: full,
    epochs: 15, epoch_steps: 100, warmup_epochs: 3, batch_size: 64, hidden: 512, learning_rate: 0.001,
    critic_updates: 5, one_sided: true, radius: 4.0, alpha: 10.0, beta: 10.0, gamma: 10.0, lambda_: 0.1,
    whiten: true, shrinkage: 1.0, components: 96, pretune: false, pretune_epochs: 15, guided: false, feature_space: all,
    synthesis_count: 100, classifier_steps: 300, classifier_batch: 200, classifier_rate: 0.001, precision: auto,
    cuda_graphs: false}
  recipes:
    awa1: {prior: oracle, epoch_steps: 0, hidden: 4096, one_sided: false, learning_rate: 0.001, radius: 1.0,
      alpha: 1.0, beta: 10.0, gamma: 10.0, lambda_: 1.0, whiten: false, synthesis_count: 3000, classifier_batch: 3000,
      eval_every: 10, epochs: 300, classifier_steps: 250, classifier_rate: 0.0005}
    awa2: {prior: oracle, epoch_steps: 0, hidden: 4096, one_sided: false, learning_rate: 0.001, radius: 1.0,
      alpha: 1.0, beta: 10.0, gamma: 10.0, lambda_: 1.0, whiten: false, synthesis_count: 3000, classifier_batch: 3000,
      eval_every: 10, epochs: 300, classifier_steps: 250, classifier_rate: 0.0001}
    cub: {prior: oracle, epoch_steps: 0, hidden: 4096, one_sided: false, learning_rate: 0.001, radius: 1.0,
      alpha: 1.0, beta: 10.0, gamma: 10.0, lambda_: 1.0, whiten: false, synthesis_count: 400, classifier_batch: 400,
      eval_every: 10, epochs: 600, classifier_steps: 1250}
    sun: {prior: oracle, epoch_steps: 0, hidden: 4096, one_sided: false, learning_rate: 0.001, radius: 1.0,
      alpha: 1.0, beta: 10.0, gamma: 10.0, lambda_: 1.0, whiten: false, synthesis_count: 400, classifier_batch: 400,
      eval_every: 10, epochs: 400, classifier_steps: 1800}
    cub-cpu: {prior: uniform}
    robust: {guided: true, prior: mlls, components: 128, epochs: 9, eval_every: 3}
    demo: {epochs: 8, epoch_steps: 60, hidden: 128, components: 32, eval_every: 2}
    tiny: {epochs: 3, epoch_steps: 6, warmup_epochs: 1, hidden: 32, components: 16, critic_updates: 2,
      pretune_epochs: 1, synthesis_count: 20, classifier_steps: 20, eval_every: 1}
  space:
    method: bivaegan
    space:
      radius: {low: 1, high: 100, log: true}
      beta: {low: 0.01, high: 100, log: true}
      synthesis_count: {low: 50, high: 3000, log: true}
composition:
  defaults: {pool: auto, margin: 1.0, eval_every: 5, checkpoint_seconds: 30.0, batch_size: 50, learning_rate: 0.0001,
    weight_decay: 0.0001, momentum: 0.9, components: 0, embedding_size: 300, unit_embeddings: false, clip_attributes: false,
    precision: auto, cuda_graphs: false, stage1_steps: 2000, stage2_steps: 2000, round_steps: 100, k: 5,
    temperature: 5.0, candidates: 50}
  recipes:
    awa2: {momentum: 0.0, unit_embeddings: true, clip_attributes: true, stage2_steps: 1000, temperature: 10.0}
    cub: {stage2_steps: 4000}
    sun: {stage2_steps: 4000}
    deepfashion: {stage2_steps: 4000, candidates: 1}
    cub-short: {}
    cub-cpu: {components: 256}
    demo: {stage1_steps: 600, stage2_steps: 400, learning_rate: 0.002, embedding_size: 32, eval_every: 1}
    tiny: {learning_rate: 0.003, embedding_size: 16, batch_size: 20, eval_every: 1, stage1_steps: 40,
      stage2_steps: 40, round_steps: 20, candidates: 4}
  space:
    method: composition
    objective: val/harmonic
    space:
      k: {low: 1, high: 10}
      temperature: {low: 1, high: 20, log: true}
      candidates: {low: 1, high: 100, log: true}
      margin: {low: 0, high: 3}
dazle:
  defaults: {pool: auto, margin: 1.0, eval_every: 5, checkpoint_seconds: 30.0, batch_size: 50, learning_rate: 0.0001,
    weight_decay: 0.0001, momentum: 0.9, components: 0, embedding_size: 300, unit_embeddings: false, clip_attributes: false,
    precision: auto, cuda_graphs: false, epochs: 20, epoch_steps: 0, gate: true, calibration: 0.1}
  recipes:
    awa2: {momentum: 0.0, unit_embeddings: true, clip_attributes: true}
    cub: {}
    sun: {epochs: 100, gate: false}
    deepfashion: {epochs: 1}
    cub-short: {}
    cub-cpu: {components: 256}
    tiny: {learning_rate: 0.003, embedding_size: 16, batch_size: 20, eval_every: 1, epochs: 3, epoch_steps: 20}
  space:
    method: dazle
    objective: val/harmonic
    space:
      calibration: {low: 0.01, high: 1, log: true}
      margin: {low: 0, high: 3}
      learning_rate: {low: 3.0e-05, high: 0.001, log: true}
eszsl:
  defaults: {pool: auto, margin: 0.0, eval_every: 5, checkpoint_seconds: 30.0, feature_ridge: 1.0, attribute_ridge: 0.1}
  recipes:
    tiny: {}
  space:
    method: eszsl
    space:
      feature_ridge: {low: 0.001, high: 1000, log: true}
      attribute_ridge: {low: 0.001, high: 1000, log: true}
prototypes:
  defaults: {pool: auto, margin: 0.0, eval_every: 5, checkpoint_seconds: 30.0, prior: mlls, shrinkage: 1.0,
    components: 256, ridge: 0.3, scale: 35.0, anchor: 0.5, prior_weight: 0.25, iterations: 30}
  recipes:
    tiny: {iterations: 3}
  space:
    method: prototypes
    space:
      ridge: {low: 0.01, high: 3, log: true}
      shrinkage: {low: 0.1, high: 10, log: true}
      scale: {low: 10, high: 80, log: true}
      anchor: {low: 0.1, high: 2, log: true}

# The defaults, recipes and search spaces of a release. Never edit: see releases.py.
bivaegan:
  defaults: {pool: auto, margin: 0.0, shots: 0, eval_every: 5, checkpoint_seconds: 30.0, prior: cpe, epochs: 15,
    epoch_steps: 100, batch_size: 64, hidden: 512, latent_size: 0, class_gain: 1.0, learning_rate: 0.001,
    radius: 4.0, whiten: true, shrinkage: 1.0, components: 96, synthesis_count: 100, unseen_weight: 2.0,
    classifier: softmax, classifier_steps: 300, classifier_batch: 200, classifier_rate: 0.001, precision: auto,
    cuda_graphs: false, variant: full, warmup_epochs: 3, critic_updates: 5, one_sided: true, alpha: 10.0,
    beta: 10.0, gamma: 10.0, lambda_: 0.1, jitter: 0.0, pretune: false, pretune_epochs: 15, guided: false,
    guide_weight: 0.0, feature_space: all}
  recipes:
    awa1: {prior: oracle, epoch_steps: 0, hidden: 4096, one_sided: false, learning_rate: 0.001, radius: 1.0,
      alpha: 1.0, beta: 10.0, gamma: 10.0, lambda_: 1.0, whiten: false, latent_size: 0, class_gain: 1.0,
      unseen_weight: 0.0, synthesis_count: 3000, classifier_batch: 3000, eval_every: 10, epochs: 300,
      classifier_steps: 250, classifier_rate: 0.0005}
    awa2: {prior: oracle, epoch_steps: 0, hidden: 4096, one_sided: false, learning_rate: 0.001, radius: 1.0,
      alpha: 1.0, beta: 10.0, gamma: 10.0, lambda_: 1.0, whiten: false, latent_size: 0, class_gain: 1.0,
      unseen_weight: 0.0, synthesis_count: 3000, classifier_batch: 3000, eval_every: 10, epochs: 300,
      classifier_steps: 250, classifier_rate: 0.0001}
    cub: {prior: oracle, epoch_steps: 0, hidden: 4096, one_sided: false, learning_rate: 0.001, radius: 1.0,
      alpha: 1.0, beta: 10.0, gamma: 10.0, lambda_: 1.0, whiten: false, latent_size: 0, class_gain: 1.0,
      unseen_weight: 0.0, synthesis_count: 400, classifier_batch: 400, eval_every: 10, epochs: 600, classifier_steps: 1250}
    sun: {prior: oracle, epoch_steps: 0, hidden: 4096, one_sided: false, learning_rate: 0.001, radius: 1.0,
      alpha: 1.0, beta: 10.0, gamma: 10.0, lambda_: 1.0, whiten: false, latent_size: 0, class_gain: 1.0,
      unseen_weight: 0.0, synthesis_count: 400, classifier_batch: 400, eval_every: 10, epochs: 400, classifier_steps: 1800}
    cub-cpu: {prior: uniform}
    cub-long: {prior: uniform, epochs: 32, hidden: 256, components: 128, beta: 30.0, jitter: 0.8, synthesis_count: 350,
      eval_every: 8}
    robust: {guided: true, guide_weight: 0.5, prior: sparse, components: 256, epochs: 9, eval_every: 3}
    demo: {guided: true, guide_weight: 0.5, prior: sparse, epochs: 6, epoch_steps: 30, hidden: 128, shrinkage: 0.03,
      components: 32, classifier: lda, eval_every: 2}
    tiny: {epochs: 3, epoch_steps: 6, warmup_epochs: 1, hidden: 32, components: 16, critic_updates: 2,
      pretune_epochs: 1, synthesis_count: 20, classifier_steps: 20, eval_every: 1}
  space:
    method: bivaegan
    space:
      radius: {low: 1, high: 100, log: true}
      beta: {low: 0.01, high: 100, log: true}
      synthesis_count: {low: 50, high: 3000, log: true}
composition:
  defaults: {pool: auto, margin: 1.0, shots: 0, eval_every: 5, checkpoint_seconds: 30.0, batch_size: 50,
    learning_rate: 0.0001, weight_decay: 0.0001, momentum: 0.9, components: 0, region_shrinkage: 1.0,
    dropout: 0.0, region_dropout: 0.0, embedding_size: 300, unit_embeddings: false, clip_attributes: false,
    precision: auto, cuda_graphs: false, stage1_steps: 2000, stage2_steps: 2000, round_steps: 100, k: 5,
    temperature: 5.0, candidates: 50}
  recipes:
    awa2: {momentum: 0.0, unit_embeddings: true, clip_attributes: true, stage2_steps: 1000, temperature: 10.0}
    cub: {stage2_steps: 4000}
    sun: {stage2_steps: 4000}
    deepfashion: {stage2_steps: 4000, candidates: 1}
    cub-short: {}
    cub-cpu: {components: 256, region_shrinkage: 0.1, dropout: 0.3, region_dropout: 0.35, learning_rate: 0.001,
      stage1_steps: 600, stage2_steps: 400, k: 3, candidates: 10}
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
  defaults: {pool: auto, margin: 1.0, shots: 0, eval_every: 5, checkpoint_seconds: 30.0, batch_size: 50,
    learning_rate: 0.0001, weight_decay: 0.0001, momentum: 0.9, components: 0, region_shrinkage: 1.0,
    dropout: 0.0, region_dropout: 0.0, embedding_size: 300, unit_embeddings: false, clip_attributes: false,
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
  defaults: {pool: auto, margin: 0.0, shots: 0, eval_every: 5, checkpoint_seconds: 30.0, feature_ridge: 1.0,
    attribute_ridge: 0.1}
  recipes:
    tiny: {}
  space:
    method: eszsl
    space:
      feature_ridge: {low: 0.001, high: 1000, log: true}
      attribute_ridge: {low: 0.001, high: 1000, log: true}
f-translator:
  defaults: {pool: auto, margin: 0.0, shots: 0, eval_every: 5, checkpoint_seconds: 30.0, epochs: 5, epoch_steps: 100,
    batch_size: 64, hidden: 256, latent_size: 10, class_gain: 0.1, learning_rate: 0.001, radius: 4.0,
    whiten: true, shrinkage: 1.0, components: 256, synthesis_count: 300, unseen_weight: 2.0, classifier: lda,
    classifier_steps: 300, classifier_batch: 200, classifier_rate: 0.001, precision: auto, cuda_graphs: false,
    sigma: 0.3, langevin_steps: 5, langevin_size: 0.1}
  recipes:
    cub-cpu: {margin: 3.0}
    tiny: {epochs: 3, epoch_steps: 20, hidden: 32, class_gain: 1.0, components: 16, langevin_steps: 2,
      synthesis_count: 20, classifier_steps: 20, eval_every: 1}
  space:
    method: f-translator
    space:
      learning_rate: {low: 0.0001, high: 0.003, log: true}
      sigma: {low: 0.1, high: 1, log: true}
      class_gain: {low: 0.03, high: 3, log: true}
joint:
  defaults: {pool: auto, margin: 0.0, shots: 0, eval_every: 5, checkpoint_seconds: 30.0, prior: sparse,
    shrinkage: 1.0, components: 256, ridge: 0.3, scale: 35.0, anchor: 0.25, prior_weight: 0.25, iterations: 30,
    batch_size: 50, learning_rate: 0.001, weight_decay: 0.0001, momentum: 0.9, region_shrinkage: 1.0,
    dropout: 0.3, region_dropout: 0.0, embedding_size: 300, unit_embeddings: false, clip_attributes: false,
    precision: auto, cuda_graphs: false, stage1_steps: 600, stage2_steps: 400, round_steps: 100, k: 5,
    temperature: 5.0, candidates: 10, composition_margin: 1.0, score_components: 128, score_weight: 0.5,
    logit_weight: 0.25}
  recipes:
    demo: {stage1_steps: 600, stage2_steps: 400, learning_rate: 0.002, embedding_size: 32, eval_every: 1,
      components: 0}
    tiny: {learning_rate: 0.003, embedding_size: 16, batch_size: 20, eval_every: 1, stage1_steps: 40,
      stage2_steps: 40, round_steps: 20, candidates: 4, components: 0, iterations: 3}
  space:
    method: joint
    space:
      logit_weight: {low: 0, high: 1}
      score_weight: {low: 0.1, high: 2, log: true}
      ridge: {low: 0.01, high: 3, log: true}
      scale: {low: 10, high: 80, log: true}
      anchor: {low: 0.05, high: 2, log: true}
prototypes:
  defaults: {pool: auto, margin: 0.0, shots: 0, eval_every: 5, checkpoint_seconds: 30.0, prior: sparse,
    shrinkage: 1.0, components: 256, ridge: 0.3, scale: 35.0, anchor: 0.5, prior_weight: 0.25, iterations: 30}
  recipes:
    tiny: {iterations: 3}
  space:
    method: prototypes
    space:
      ridge: {low: 0.01, high: 3, log: true}
      shrinkage: {low: 0.1, high: 10, log: true}
      scale: {low: 10, high: 80, log: true}
      anchor: {low: 0.1, high: 2, log: true}
names:
  defaults: {pool: auto, margin: 0.0, shots: 0, eval_every: 5, checkpoint_seconds: 30.0, scale: 25.0,
    anchor: 6.0, prior_weight: 2.0, example_weight: 2.0, attribute_weight: 30.0, iterations: 8}
  recipes:
    plain: {iterations: 0}

# These affect the refinement only, so the trials share one training of composition.
method: joint
space:
  logit_weight: {low: 0, high: 1}
  score_weight: {low: 0.1, high: 2, log: true}
  ridge: {low: 0.01, high: 3, log: true}
  scale: {low: 10, high: 80, log: true}
  anchor: {low: 0.05, high: 2, log: true}

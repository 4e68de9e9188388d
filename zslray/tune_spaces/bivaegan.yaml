# The supplement's ranges for radius and beta. The rest is by benchmarks/importance.py.
method: bivaegan
space:
  guided: [false, true]
  guide_weight: [0, 0.5]
  class_gain: {low: 0.1, high: 2, log: true}
  learning_rate: {low: 0.001, high: 0.005, log: true}
  shrinkage: {low: 0.3, high: 6, log: true}
  radius: {low: 1, high: 100, log: true}
  beta: {low: 0.01, high: 100, log: true}
  synthesis_count: {low: 50, high: 3000, log: true}

# The settings that move the score by over a point in benchmarks/importance.py.
method: prototypes
space:
  shrinkage: {low: 0.05, high: 3, log: true}
  anchor: {low: 0.08, high: 1, log: true}
  scale: {low: 10, high: 50, log: true}
  sharing: {low: 0.35, high: 1}
  prior_weight: {low: 0.1, high: 1, log: true}

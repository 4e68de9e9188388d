method: f-vaegan
space:
  gamma: {low: 0.02, high: 2, log: true}
  pool_gamma: {low: 0.02, high: 2, log: true}
  class_gain: {low: 0.05, high: 2, log: true}
  jitter: {low: 0, high: 1}

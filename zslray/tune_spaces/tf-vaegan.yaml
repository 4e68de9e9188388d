method: tf-vaegan
space:
  gamma: {low: 0.002, high: 0.2, log: true}
  pool_gamma: {low: 0.002, high: 0.2, log: true}
  class_gain: {low: 0.05, high: 2, log: true}
  jitter: {low: 0, high: 1}
  beta: {low: 0.01, high: 10, log: true}

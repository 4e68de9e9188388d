method: f-translator
space:
  learning_rate: {low: 0.0001, high: 0.003, log: true}
  sigma: {low: 0.1, high: 1, log: true}
  class_gain: {low: 0.03, high: 3, log: true}

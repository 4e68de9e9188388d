method: eszsl
space:
  feature_ridge: {low: 0.01, high: 30, log: true}
  attribute_ridge: {low: 0.003, high: 10, log: true}

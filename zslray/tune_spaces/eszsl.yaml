method: eszsl
space:
  feature_ridge: {low: 0.001, high: 1000, log: true}
  attribute_ridge: {low: 0.001, high: 1000, log: true}

# The supplement's ranges for radius and beta.
method: bivaegan
space:
  radius: {low: 1, high: 100, log: true}
  beta: {low: 0.01, high: 100, log: true}
  synthesis_count: {low: 50, high: 3000, log: true}

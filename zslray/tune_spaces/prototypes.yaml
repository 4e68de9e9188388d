method: prototypes
space:
  ridge: {low: 0.01, high: 3, log: true}
  shrinkage: {low: 0.1, high: 10, log: true}
  scale: {low: 10, high: 80, log: true}
  anchor: {low: 0.1, high: 2, log: true}

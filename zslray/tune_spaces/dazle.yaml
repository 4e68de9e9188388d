method: dazle
objective: val/harmonic
space:
  calibration: {low: 0.01, high: 1, log: true}
  learning_rate: {low: 0.00003, high: 0.001, log: true}

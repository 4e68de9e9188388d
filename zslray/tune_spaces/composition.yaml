# These affect stage 2 only, so the trials share one stage 1.
method: composition
objective: val/harmonic
space:
  k: {low: 1, high: 10}
  temperature: {low: 1, high: 20, log: true}
  candidates: {low: 1, high: 100, log: true}

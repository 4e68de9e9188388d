title: "Dense feature composition: time and memory against a generative method"
source: Huynh and Elhamifar, NeurIPS 2020; its supplement's figure 1
metrics: [time/seconds, memory/peak_gb, harmonic]
# Scoring along the way would count towards the time.
best_on_test: false
note: >-
  Over 6,000 steps on DeepFashion, the paper finds that composition takes a third of f-Translator's
  time and a sixth of its GPU memory. Inductive Bi-VAEGAN stands in for f-Translator here.
rows:
  - name: composition
    method: composition
    full_size: {stage2_steps: 4000}
  - name: inductive Bi-VAEGAN
    method: bivaegan
    settings: {variant: inductive}
    full_size: {hidden: 4096, whiten: false, epochs: 60, epoch_steps: 100}

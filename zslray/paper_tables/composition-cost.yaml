title: "Dense feature composition: time and memory against a generative method"
source: Huynh and Elhamifar, NeurIPS 2020; its supplement's figure 1
metrics: [time/seconds, memory/peak_gb, zsl, harmonic]
settings: {pool: unseen, margin: 1}
# Scoring along the way would count towards the time.
best_on_test: false
notes:
  - Over 6,000 steps on DeepFashion, the paper finds that composition takes a third of f-Translator's
    time and a sixth of its GPU memory. On a benchmark, and unless a recipe is named, both take 6,000
    steps here too, at the paper's size.
  - Without a margin, f-Translator's classifier favours the seen classes, which lowers its harmonic.
rows:
  - name: composition
    method: composition
    full_size: {stage1_steps: 2000, stage2_steps: 4000}
  - name: f-Translator
    method: f-translator
    settings: {margin: 0}
    # At this radius, 2,048 features vary about as much as sigma assumes.
    full_size: {hidden: 4096, whiten: false, radius: 12, epochs: 60, epoch_steps: 100}

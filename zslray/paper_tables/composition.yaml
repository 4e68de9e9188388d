title: Dense feature composition against its baselines
source: Huynh and Elhamifar, NeurIPS 2020; the authors' slides, and for SUN their notebook
metrics: [zsl, unseen, seen, harmonic]
settings: {pool: unseen, margin: 1}
picked_by: harmonic
rows:
  - name: attention model
    method: composition
    settings: {stage2_steps: 0, margin: 0}
  - name: DAZLE
    method: dazle
    published:
      harmonic: {deepfashion: 27.5, awa2: 67.1, cub: 58.1}
  - name: composition
    method: composition
    published:
      zsl: {deepfashion: 43.0, awa2: 71.5, cub: 69.4, sun: 61.5}
      unseen: {deepfashion: 31.2, awa2: 62.1, cub: 63.8, sun: 54.3}
      seen: {deepfashion: 32.9, awa2: 77.3, cub: 56.4, sun: 22.8}
      harmonic: {deepfashion: 32.0, awa2: 68.8, cub: 59.9, sun: 32.1}

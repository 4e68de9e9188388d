title: "Dense feature composition: the number of related samples"
source: Huynh and Elhamifar, NeurIPS 2020; the authors' slides, and for SUN their notebook
metrics: [zsl, harmonic]
settings: {pool: unseen, margin: 1}
picked_by: harmonic
rows:
  - {name: k = 1, method: composition, settings: {k: 1}}
  - name: k = 5
    method: composition
    settings: {k: 5}
    published:
      zsl: {deepfashion: 43.0, awa2: 71.5, cub: 69.4, sun: 61.5}
      harmonic: {deepfashion: 32.0, awa2: 68.8, cub: 59.9, sun: 32.1}
  - {name: k = 10, method: composition, settings: {k: 10}}
  - {name: the whole batch, method: composition, settings: {k: 0}}

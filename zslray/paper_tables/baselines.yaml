title: Bi-VAEGAN against the earlier VAE-GANs
source: Wang et al., CVPR 2023; without a pool, Narayan et al., ECCV 2020
metrics: [zsl, harmonic]
settings: {pool: unseen, margin: 0}
rows:
  - name: f-VAEGAN
    method: f-vaegan
    settings: {prior: oracle}
    published:
      zsl: {awa2: 89.8, cub: 71.1, cub-sentences: 74.2, sun: 70.1}
  - name: TF-VAEGAN
    method: tf-vaegan
    settings: {prior: oracle}
    published:
      zsl: {awa2: 92.6, cub: 74.7, cub-sentences: 77.2, sun: 70.9}
  - name: Bi-VAEGAN
    method: bivaegan
    settings: {prior: oracle}
    published:
      zsl: {awa1: 93.9, awa2: 95.8, cub: 76.8, cub-sentences: 82.8, sun: 74.2}
  - name: TF-VAEGAN, no pool
    method: tf-vaegan
    settings: {pool: none}
    published:
      zsl: {awa2: 72.2, cub: 64.9, sun: 66.0}
      harmonic: {awa2: 66.6, cub: 58.1, sun: 43.0}

title: "Bi-VAEGAN: the effect of feature pre-tuning"
source: Wang et al., CVPR 2023; its supplement's table 2
metrics: [zsl]
settings: {pool: unseen, margin: 0}
rows:
  - name: Simple-GAN
    method: bivaegan
    settings: {prior: oracle, variant: simple-gan}
    published:
      zsl: {awa2: 92.7, cub: 68.1, cub-sentences: 79.8}
  - name: Bi-VAEGAN
    method: bivaegan
    settings: {prior: oracle}
    published:
      zsl: {awa2: 95.8, cub: 76.8, cub-sentences: 82.8}
  - name: Simple-GAN, pre-tuned
    method: bivaegan
    settings: {prior: oracle, variant: simple-gan, pretune: true}
    published:
      zsl: {awa2: 88.9, cub: 76.9, cub-sentences: 80.3}
  - name: Bi-VAEGAN, pre-tuned
    method: bivaegan
    settings: {prior: oracle, pretune: true}
    published:
      zsl: {awa2: 90.0, cub: 78.0, cub-sentences: 82.0}

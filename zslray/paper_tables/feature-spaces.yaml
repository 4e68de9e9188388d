title: "Bi-VAEGAN: the space in which it classifies"
source: Wang et al., CVPR 2023; its supplement's table 3
metrics: [zsl]
settings: {pool: unseen, margin: 0}
rows:
  - name: regressor alone
    method: bivaegan
    settings: {prior: oracle}
    refit: {feature_space: regressor}
    published:
      zsl: {awa2: 73.2, cub: 64.5, cub-sentences: 45.0, sun: 52.6}
  - name: visual
    method: bivaegan
    settings: {prior: oracle}
    refit: {feature_space: visual}
    published:
      zsl: {awa2: 94.2, cub: 75.0, cub-sentences: 81.8, sun: 71.8}
  - name: attribute
    method: bivaegan
    settings: {prior: oracle}
    refit: {feature_space: attribute}
    published:
      zsl: {awa2: 89.8, cub: 65.6, cub-sentences: 67.3, sun: 53.2}
  - name: hidden
    method: bivaegan
    settings: {prior: oracle}
    refit: {feature_space: hidden}
    published:
      zsl: {awa2: 95.8, cub: 77.2, cub-sentences: 82.7, sun: 73.8}
  - name: all three
    method: bivaegan
    settings: {prior: oracle}
    refit: {feature_space: all}
    published:
      zsl: {awa2: 95.8, cub: 76.8, cub-sentences: 82.8, sun: 74.2}

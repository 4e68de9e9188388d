title: "Bi-VAEGAN: ZSL and GZSL"
source: Wang et al., CVPR 2023; its supplement's table 2 and section 4
metrics: [zsl, unseen, seen, harmonic]
settings: {pool: unseen, margin: 0}
rows:
  - name: true prior
    method: bivaegan
    settings: {prior: oracle}
    published:
      zsl: {awa1: 93.9, awa2: 95.8, cub: 76.8, cub-sentences: 82.8, sun: 74.2}
  - name: CPE
    method: bivaegan
    settings: {prior: cpe}
    published:
      zsl: {awa1: 91.5, awa2: 85.6}
  - name: CPE, mixed pool
    method: bivaegan
    settings: {prior: cpe, pool: mixed, sift: false}

title: "Bi-VAEGAN: CPE against BBSE across seeds"
source: Wang et al., CVPR 2023; its supplement's figure 5 and section 4
metrics: [zsl, prior/tv]
settings: {pool: unseen, margin: 0}
each_seed: true
notes:
  - On AWA1 the paper finds that BBSE depends more on the seed than CPE does.
rows:
  - name: CPE
    method: bivaegan
    settings: {prior: cpe}
    published:
      zsl: {awa1: 91.5, awa2: 85.6}
  - name: BBSE
    method: bivaegan
    settings: {prior: bbse}

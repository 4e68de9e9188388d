"""Bi-VAEGAN (Wang et al., CVPR 2023)."""

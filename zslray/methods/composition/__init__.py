"""Dense feature composition (Huynh and Elhamifar, NeurIPS 2020), and its baseline DAZLE."""

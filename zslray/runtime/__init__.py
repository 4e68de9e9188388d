"""Starting Ray, and running Train, Tune, Data and jobs on it."""

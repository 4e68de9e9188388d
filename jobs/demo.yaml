# Needs no data, so it is the first job to send to a new cluster.
command: zslray demo

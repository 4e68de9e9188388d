# First: zslray data push awa1. Submitting it again skips the runs that have finished.
command: zslray reproduce prior-estimation --data awa1 --seeds 5

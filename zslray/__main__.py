from zslray.cli import main
from zslray.runtime import job_files

job_files.enter()
main()

from zslray.cli import main

main()

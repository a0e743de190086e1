from metacl.cli import main

main()

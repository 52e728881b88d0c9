from eigentilt.cli import main

main()

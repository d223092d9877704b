from polypseg.cli.main import main

main()

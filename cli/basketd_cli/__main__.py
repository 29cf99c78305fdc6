from basketd_cli.main import main

main()

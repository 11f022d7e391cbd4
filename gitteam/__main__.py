from gitteam.cli.main import main

raise SystemExit(main())

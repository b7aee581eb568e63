from subgoal.cli.main import main

main()

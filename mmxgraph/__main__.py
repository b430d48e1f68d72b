from mmxgraph.cli.main import main

main()

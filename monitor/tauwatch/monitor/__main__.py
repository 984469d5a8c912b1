from tauwatch.monitor.cli import main

main()

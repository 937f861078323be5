from hepinfer.cli import main

main()

from ttprobe._cli import main

main()

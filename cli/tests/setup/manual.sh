# The shells that read the completions, and the program that shows the man pages.
need_debian fish zsh man-db

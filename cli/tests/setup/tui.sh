# The terminal in which the browser is driven.
need_debian tmux

# The tools that make each form of debug information.
need_debian gcc libc6-dev binutils dwz

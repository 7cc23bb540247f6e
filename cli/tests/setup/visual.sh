# The browser that opens the flame graphs and pages.
need_debian chromium fonts-dejavu-core

# What runs the Python package's tests and its notebook. The data frame libraries and Chromium come with export.sh.
need_python pytest==9.2.0 ipykernel==7.4.0 matplotlib==3.11.2 nbclient==0.11.0 playwright==1.66.1

# A large C++ program, Node.js with its JIT off, unwound from stack dumps. It has 100,000 mangled names.
source "$(dirname "$0")/common.sh"

export NODE_PATH=$(node_modules)
record_megabytes 300 -e cpu-clock -c 250000 --call-graph dwarf -- node --jitless "$recipes/typescript.js"
finish

# The entries and exits of a program that copies one byte at a time.
source "$(dirname "$0")/common.sh"

record -e 'raw_syscalls:*' -- dd if=/dev/zero of=/dev/null bs=1 count="$(scaled 250000)" status=none
finish

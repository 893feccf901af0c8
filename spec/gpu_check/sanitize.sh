#!/bin/sh
# sanitize.sh COMPUTE_SANITIZER TOOL COMMAND...: succeeds only if the tool watched the command to its end and found nothing.
# The exit status does not say that: compute-sanitizer can give 0 for a program that crashed.
sanitizer=$1 tool=$2
shift 2

# The binding asks the driver questions that it may refuse, such as whether it takes a cubin.
"$sanitizer" --tool "$tool" --error-exitcode 1 --report-api-errors no --print-limit 5 --log-file sanitizer.log "$@" >/dev/null
status=$?
[ $status = 0 ] && grep -q 'SUMMARY: 0 ' sanitizer.log && ! grep -q '^=* Error' sanitizer.log && exit
cat sanitizer.log >&2
exit $((status ? status : 1))

#!/bin/sh
# follow.sh SECONDS LOG COMMAND...: runs the command under a timeout, and prints its output as it comes.
# The output goes through a file, since a process that outlived the command would hold a pipe open.
seconds=$1 log=$2
shift 2
: >"$log"
timeout -k 5 "$seconds" "$@" </dev/null >>"$log" 2>&1 &
job=$!
trap 'kill $job' INT TERM HUP
tail -n +1 -s 0.1 -f --pid=$job "$log"
wait $job

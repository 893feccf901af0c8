#!/bin/sh
# job.sh FOLDER TIMEOUT DEADLINE N: runs the script FOLDER/N.sh for pool.lua, and prints "N STATUS MILLISECONDS".
folder=$1 limit=$2 deadline=$3 n=$4

left=$((deadline - $(date +%s)))
[ "$left" -gt 0 ] || { echo "$n late 0" && exit; }
[ "$left" -ge "$limit" ] || limit=$left

start=$(date +%s%3N)
timeout -k 5 "$limit" sh "$folder/$n.sh" </dev/null >"$folder/$n.log" 2>&1 &
# timeout leads a process group of its own, which an interrupt from the terminal does not reach. 255 stops xargs.
trap 'kill $!; exit 255' INT TERM HUP
wait $! 2>/dev/null
status=$?
elapsed=$(($(date +%s%3N) - start))
[ "$status" = 0 ] || [ "$elapsed" -lt $((limit * 1000)) ] || status=timeout
echo "$n $status $elapsed"

#!/bin/sh
# rehearse.sh FOLDER DEPS [VARIABLE=VALUE...]: runs `make gpu-check` as on a rented GPU machine, with the kit that is
# in FOLDER/kit. The checkout is a fresh copy, and the driver is the stand-in of h100.c. Lua and FFmpeg are off PATH.
# NVIDIA's tools are a toolkit on PATH, and NVRTC is one of Python's packages, all made from the files in DEPS.
set -eu

folder=$1 deps=$2
shift 2
machine=$folder/machine copy="$folder/lua cuda"
rm -rf "$machine" "$copy" "$folder/report.txt"
mkdir -p "$machine/bin" "$machine/cuda/bin" "$machine/cuda/lib64" "$copy/build"

git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$copy"
cp -R "$folder/kit" "$copy/build/gpu-kit"

find /usr/bin/ -mindepth 1 -maxdepth 1 ! -name 'lua*' ! -name busted ! -name 'ff*' ! -name 'python*' ! -name 'pkg*conf*' \
  ! -name micromamba ! -name 'apt*' ! -name gdb -exec ln -s -t "$machine/bin" {} +

target=$(echo "$deps"/nvidia/targets/*-linux)
cp "$deps/nvidia/bin/ptxas" "$deps/nvidia/bin/fatbinary" "$machine/cuda/bin"
ln -s "$target/include" "$machine/cuda/include"
ln -s "$target/lib/stubs" "$machine/cuda/lib64/stubs"

python=$deps/peers/bin/python
[ -x "$python" ] || python=$deps/python/bin/python
"$python" -m venv --without-pip --system-site-packages "$machine/python"
package=$(echo "$machine"/python/lib/python3.*/site-packages)/nvidia/cu13
mkdir -p "$package/lib" "$package/include"
cp "$target"/lib/libnvrtc.so.13 "$target"/lib/libnvrtc-builtins.so.13.0 "$package/lib"
cp -RL "$target"/include/* "$package/include"

mkdir "$machine/driver"
ln -s "$deps"/driver/cuda-compat/* "$machine/driver"

# The build makes the stand-in, which comes before NVIDIA's own library on the path.
status=0
env -i HOME="$machine" PATH="$machine/python/bin:$machine/cuda/bin:$machine/bin" PKG_CONFIG_LIBDIR=/nowhere \
  LD_LIBRARY_PATH="$copy/build/gpu-check/h100:$machine/driver" \
  make --no-print-directory -C "$copy" gpu-check REPORT="$folder/report.txt" "$@" || status=$?

fail() { echo "rehearsal: $1" >&2 && status=1; }
grep -q '^THIS IS A REHEARSAL' "$folder/report.txt" || fail "the report does not say that it is a rehearsal"
present='NVRTC|libcu[+][+]|ptxas|fatbinary|NVIDIA.s (headers|stub|libcuda)|a photograph|Python with numpy(, cuda.bindings)?:'
! grep -E "^skipped: .*(needs ($present)|Lua cannot be linked)" "$folder/report.txt" ||
  fail "those were skipped for want of a tool that the machine has"
rm -rf "$machine"
exit $status

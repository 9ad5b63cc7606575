#!/usr/bin/env bash
# run.sh BUILD_FOLDER: installs hone, moves the installation, and uses it.
# run.sh PREFIX: uses one that is there.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
prefix=$(realpath "$1")
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"
if [[ -f $prefix/CMakeCache.txt ]]; then
  cmake --install "$prefix" --prefix "$folder/first" >/dev/null
  prefix=$folder/moved
  mv first "$prefix"
fi
examples=$prefix/share/doc/hone/examples
PATH=$prefix/bin:$PATH

hone tune "$examples/small.suite" --trials 2
if [[ -f $prefix/lib/hone/libhone_clang.so ]]; then hone tune "$examples/own_source/matmul.json" --trials 2; fi

cmake -S "$here" -B user "-DCMAKE_PREFIX_PATH=$prefix" "-DEXAMPLES=$examples" >/dev/null
cmake --build user
user/embed hone.db
user/search

read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs hone)
cc "$examples/embed.c" "${flags[@]}" -o embed_c
LD_LIBRARY_PATH=$prefix/lib ./embed_c

# shellcheck source=packaging/completion/hone.bash
source "$prefix/share/bash-completion/completions/hone"
COMP_WORDS=(hone tune --bu) COMP_CWORD=2
_hone hone --bu tune
[[ ${COMPREPLY[*]} == --budget ]]

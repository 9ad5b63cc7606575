# Sourced by the other scripts, after scripts/setup, in the repository's root. It puts LLVM 22's tools
# first on the PATH.
if [[ -d .deps/conda-meta ]]; then
  export PATH="$PWD/.deps/bin:$PATH" CMAKE_PREFIX_PATH="$PWD/.deps"
else
  PATH="$(llvm-config-22 --bindir):$PATH"
fi
export CC="${CC:-clang}" CXX="${CXX:-clang++}"
export HONE_PYTHON_ENV=${XDG_CACHE_HOME:-$HOME/.cache}/hone/python

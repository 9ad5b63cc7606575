# cmake -DOUTPUT=file.cc -DPREFIX=text -DINPUTS=a;b -P hash_sources.cmake
# Writes the compiler identity: it changes with any source that decides what code a schedule becomes.
set(hashes "")
foreach(input IN LISTS INPUTS)
  file(SHA256 "${input}" hash)
  string(APPEND hashes "${hash}")
endforeach()
string(SHA256 hash "${hashes}")
string(SUBSTRING "${hash}" 0 16 hash)
file(WRITE "${OUTPUT}"
  "#include \"runtime/build_identity.h\"\n\nstd::string_view hone::CompilerIdentity() { return \"${PREFIX} ${hash}\"; }\n")

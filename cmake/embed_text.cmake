# cmake -DOUTPUT=file.cc -DHEADER=... -DFUNCTION=Name -DINPUTS=a;b -P embed_text.cmake
# Writes a function that returns the inputs, one after another.
set(text "")
foreach(input IN LISTS INPUTS)
  file(READ "${input}" contents)
  string(APPEND text "${contents}\n")
endforeach()
file(WRITE "${OUTPUT}"
  "#include \"${HEADER}\"\n\nstd::string_view hone::${FUNCTION}() {\n  return R\"embedded(${text})embedded\";\n}\n")

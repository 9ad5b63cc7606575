# cmake -DOUTPUT=file.cc -DHEADER=... -DFUNCTIONS=A,B -DFILES=a,b -P embed_files.cmake
# Writes a function for each file, that returns its bytes.
string(REPLACE "," ";" functions "${FUNCTIONS}")
string(REPLACE "," ";" files "${FILES}")
set(text "#include \"${HEADER}\"\n")
foreach(function file IN ZIP_LISTS functions files)
  string(APPEND text "
asm(R\"(.pushsection .rodata; .balign 16; hone_${function}: .incbin \"${file}\"; hone_${function}_end: .popsection)\");
extern \"C\" __attribute__((visibility(\"hidden\"))) const char hone_${function}[], hone_${function}_end[];
std::string_view hone::${function}() { return {hone_${function}, hone_${function}_end}; }
")
endforeach()
file(WRITE "${OUTPUT}" "${text}")

//! Writes mirpipe's locations into an ELF object's DWARF.

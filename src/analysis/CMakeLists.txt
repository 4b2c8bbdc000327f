weft_library(analysis weft_model)
# Unrolls the hashing and comparing of short keys, which is a third of a summary's inner loop.
set_source_files_properties(stats/summary_scan.c PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)

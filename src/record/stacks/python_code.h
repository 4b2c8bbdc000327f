/* The Python functions that have been seen in any process, with a site for each of their lines. */
#pragma once

#include "record/stacks/python_lines.h"
#include "symbols/module.h"

typedef struct PythonCodes PythonCodes;
typedef struct PythonCode PythonCode;

PythonCodes *python_codes_new(void);
void python_codes_free(PythonCodes *codes);

/* Only one thread may call these three. What they return lasts as long as `codes`. */
PythonCode *python_codes_add(PythonCodes *codes, const char *name, const char *file,
                             LineTable lines);
CodeSite *python_code_site(PythonCode *code, gint32 offset);
/* A frame that is no function, such as "[garbage collection]". */
CodeSite *python_codes_label(PythonCodes *codes, const char *text);

gboolean python_sites_share_code(const CodeSite *left, const CodeSite *right);
/* Any thread may ask. It may read the source file. The address is the line, or 0. */
SiteName python_site_name(const CodeSite *site);

/* Before 3.11 a code object has only a plain name. The source tells what it is nested in. */
#pragma once

#include <glib.h>

typedef struct PythonScopes PythonScopes;

PythonScopes *python_scopes_new(const char *source);
void python_scopes_free(PythonScopes *scopes);

/* As `Net.forward` or `main.<locals>.<lambda>`; `name` itself if the source does not fit it. */
char *python_scopes_qualify(const PythonScopes *scopes, const char *name, gint32 first_line);

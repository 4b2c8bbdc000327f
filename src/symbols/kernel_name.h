/* The readable names of a GPU kernel. The caller frees them. */
#pragma once

/* With its scope, template arguments and parameters. A name that is not C++ stays as it is. */
char *kernel_full_name(const char *mangled);
/* Without any of those. It takes a full name too. */
char *kernel_short_name(const char *mangled);

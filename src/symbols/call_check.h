/* Whether two frames can belong to one stack, by the instruction that the caller made its call
 * with. */
#pragma once

#include "symbols/module.h"

/* TRUE unless the code rules it out. The call may have gone through a few tail calls. */
gboolean call_is_possible(CodeSite *caller, CodeSite *callee);

/* Whether the caller's instruction names the callee's function itself. */
gboolean call_is_direct(CodeSite *caller, CodeSite *callee);
/* Whether it may be the last byte of a call. TRUE where the code cannot be read. */
gboolean site_is_in_a_call(CodeSite *site);
/* Copies the code of its function, as far as the site and at most `size`. Returns how much. */
size_t read_start_of_function(CodeSite *site, guint8 *bytes, size_t size);

/* Where no function is known, each address counts as one. */
gboolean sites_share_a_function(CodeSite *left, CodeSite *right);

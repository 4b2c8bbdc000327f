/* Whether two frames can belong to one stack, by the instruction that the caller made its call
 * with. */
#pragma once

#include "symbols/module.h"

/* TRUE unless the code rules it out. The call may have gone through a few tail calls. */
gboolean call_is_possible(CodeSite *caller, CodeSite *callee);

/* Where no function is known, each address counts as one. */
gboolean sites_share_a_function(CodeSite *left, CodeSite *right);

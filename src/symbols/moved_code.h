/* Programs copy their code into anonymous memory at the same address, to have it in huge pages. */
#pragma once

#include "symbols/address_space.h"

/* Whether the part of `old` that `new`, which has no file of code, replaces in `pid` is unchanged.
 */
gboolean code_is_still_there(const Mapping *old, const Mapping *new, guint32 pid);

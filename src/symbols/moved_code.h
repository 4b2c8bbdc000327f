/* Programs copy their code into anonymous memory at the same address, to have it in huge pages. */
#pragma once

#include "symbols/address_space.h"

/* Maps those parts of `mapping`, which has no file of code, that do not copy the code they replace.
 */
void moved_code_map_around(AddressSpace **space, Mapping mapping, guint32 system_pid);
/* Maps the code that a library which begins at `base` has at `address`, if it has any there. */
void moved_code_map_hidden(AddressSpace **space, Module *module, guint64 base, guint64 address);

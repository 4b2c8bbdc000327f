/* Which kind of lock is behind a futex, and who holds it, by how glibc and CPython lay them out. */
#pragma once

#include "record/outside/awaited.h"

/* Sets the kind and the object, and names the call if libc's frames did not. */
void futex_wait_identify(Awaited *awaited, OutsideThread *thread, LibraryCall library);
void futex_wait_find_holder(Awaited *awaited, OutsideThread *thread);

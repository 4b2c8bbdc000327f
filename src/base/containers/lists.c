#include "base/containers/lists.h"

static void clear_list(void *list)
{
    array_unref(*(Array **)list);
}

Lists lists_init(size_t element_size)
{
    Lists lists = {.all = array_new(sizeof(Array *)), element_size};
    array_set_clear_func(lists.all, clear_list);
    return lists;
}

void lists_clear(Lists *lists)
{
    key_set_clear(&lists->keys);
    g_clear_pointer(&lists->all, array_unref);
}

#include "import/trace/event.h"

#include <string.h>

#include "base/containers/key_set.h"

struct Names {
    GHashTable *all;
    Name *sought;
    size_t sought_capacity;
};

/* In any case, since PyTorch 1 wrote "Kernel". */
static const struct {
    const char *name;
    EventCategory category;
} categories[] = {
    {"cuda_runtime", CATEGORY_RUNTIME_CALL},
    {"xpu_runtime", CATEGORY_RUNTIME_CALL},
    {"privateuse1_runtime", CATEGORY_RUNTIME_CALL},
    {"runtime", CATEGORY_RUNTIME_CALL},
    {"cuda_driver", CATEGORY_DRIVER_CALL},
    {"xpu_driver", CATEGORY_DRIVER_CALL},
    {"kernel", CATEGORY_KERNEL},
    {"gpu_memcpy", CATEGORY_COPY},
    {"memcpy", CATEGORY_COPY},
    {"gpu_memset", CATEGORY_FILL},
    {"memset", CATEGORY_FILL},
    {"cuda_sync", CATEGORY_SYNCHRONIZATION},
    {"gpu_user_annotation", CATEGORY_DERIVED},
    {"ac2g", CATEGORY_DERIVED},
    {"async_cpu_to_gpu", CATEGORY_DERIVED},
    {"python_function", CATEGORY_PYTHON},
    {"overhead", CATEGORY_OVERHEAD},
    {"trace", CATEGORY_WHOLE_TRACE},
};

guint64 text_hash(const void *text, size_t length)
{
    guint64 hash = key_set_seed + length;
    for (size_t at = 0; at < length; at += sizeof hash) {
        guint64 word = 0;
        if (length - at >= sizeof word)
            memcpy(&word, (const char *)text + at, sizeof word);
        else
            memcpy(&word, (const char *)text + at, length - at);
        unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15;
        hash = (guint64)product ^ (guint64)(product >> 64);
    }
    return hash;
}

static guint hash_name(const void *key)
{
    const Name *name = key;
    return text_hash(name->text, name->length);
}

static gboolean equal_names(const void *left, const void *right)
{
    const Name *a = left, *b = right;
    return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
}

Names *names_new(void)
{
    return g_memdup2(&(Names){g_hash_table_new_full(hash_name, equal_names, g_free, NULL)},
                     sizeof(Names));
}

void names_free(Names *names)
{
    g_hash_table_unref(names->all);
    g_free(names->sought);
    g_free(names);
}

Name *names_get(Names *names, const void *text, size_t length)
{
    size_t size = sizeof(Name) + length + 1;
    if (size > names->sought_capacity)
        names->sought = g_realloc(names->sought, names->sought_capacity = size);
    *names->sought = (Name){.length = length};
    *(char *)mempcpy(names->sought->text, text, length) = '\0';
    Name *name = g_hash_table_lookup(names->all, names->sought);
    if (name)
        return name;
    name = g_memdup2(names->sought, size);
    for (size_t i = 0; i < G_N_ELEMENTS(categories); i++) {
        if (g_ascii_strcasecmp(name->text, categories[i].name) == 0)
            name->category = categories[i].category;
    }
    g_hash_table_add(names->all, name);
    return name;
}

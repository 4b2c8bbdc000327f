#include "import/hexagon/paths.h"

#include "base/containers/key_set.h"

enum {
    SPARE_PATHS = 1 << 18,
};

struct Paths {
    ReportWriter *writer;
    gint64 last_id;
    KeySet keys;
    GPtrArray *by_key;
    guint flush_at;
};

Paths *paths_new(ReportWriter *writer)
{
    Paths *paths = g_new(Paths, 1);
    *paths = (Paths){writer, .by_key = g_ptr_array_new(), .flush_at = SPARE_PATHS};
    return paths;
}

void paths_free(Paths *paths)
{
    for (guint i = 0; i < paths->by_key->len; i++)
        g_free(paths->by_key->pdata[i]);
    g_ptr_array_unref(paths->by_key);
    key_set_clear(&paths->keys);
    g_free(paths);
}

static inline guint32 number_of(Paths *paths, const Path *path)
{
    gint64 functions = (gint64)path->function->id << 32 | (path->caller ? path->caller->id : 0);
    return key_set_add(
        &paths->keys, KEY_OF(path->is_private ? -path->id : path->parent, path->thread, functions));
}

void paths_flush(Paths *paths)
{
    g_autoptr(GPtrArray) all = paths->by_key;
    paths->by_key = g_ptr_array_new();
    key_set_clear(&paths->keys);
    paths->keys = (KeySet){0};
    for (guint i = 0; i < all->len; i++) {
        Path *path = all->pdata[i];
        if (path->holds) {
            number_of(paths, path);
            g_ptr_array_add(paths->by_key, path);
            continue;
        }
        REPORT_ADD(paths->writer, WEFT_HEXAGON_PATHS, .id = value_int(path->id),
                   .parentId = value_int_if(path->parent != 0, path->parent),
                   .functionId = value_int(path->function->id),
                   .callerId = path->caller ? value_int(path->caller->id) : (Value){0},
                   .globalTid = value_int(path->thread), .calls = value_int(path->calls),
                   .selfCycles = value_int(path->self_cycles));
        g_free(path);
    }
    paths->flush_at = paths->by_key->len + SPARE_PATHS;
}

static Path *hold(Paths *paths, Path wanted)
{
    if (G_UNLIKELY(paths->by_key->len == paths->flush_at))
        paths_flush(paths);
    wanted.id = paths->last_id + 1;
    guint32 number = number_of(paths, &wanted);
    if (number == paths->by_key->len) {
        paths->last_id++;
        g_ptr_array_add(paths->by_key, g_memdup2(&wanted, sizeof wanted));
    }
    Path *path = paths->by_key->pdata[number];
    path->holds++;
    return path;
}

Path *paths_hold_child(Paths *paths, const Path *parent, Function *function, Function *caller)
{
    return hold(paths, (Path){.parent = parent->id, parent->thread, function, caller});
}

Path *paths_hold_root(Paths *paths, gint64 thread, Function *function)
{
    return hold(paths, (Path){.thread = thread, function});
}

Path *paths_hold_private(Paths *paths, gint64 thread, Function *function)
{
    return hold(paths, (Path){.thread = thread, function, .is_private = TRUE});
}

#include "import/hpcrun/resolver.h"

#include "base/containers/key_set.h"
#include "base/error.h"
#include "import/frame_lines.h"
#include "import/path_remap.h"
#include "model/profiles/hpcrun_layout.h"
#include "report/write/stack_writer.h"
#include "symbols/module.h"

enum {
    MAX_MODULES_NOTED = 10,
};

/* What a path in the profiles stands for here. */
typedef struct {
    WrittenModule written;
    Module *module; /* NULL if it cannot be read */
    char *problem;
    gboolean lends_names;
    gboolean is_newer_than_profile;
    guint64 unresolved_samples;
} Binary;

struct Resolver {
    Import *import;
    StackWriter stacks;
    FrameLines lines;
    GPtrArray *given; /* the Modules of --symbols */
    GPtrArray *binaries;
    GHashTable *by_path;
    KeySet frames;
};

static void free_binary(gpointer data)
{
    Binary *binary = data;
    module_unref(binary->module);
    g_free(binary->problem);
    g_free(binary);
}

Resolver *resolver_new(Import *import, GError **error)
{
    g_autoptr(Resolver) resolver = g_new0(Resolver, 1);
    resolver->import = import;
    resolver->stacks.writer = import->writer;
    resolver->lines.import = import;
    resolver->given = g_ptr_array_new_with_free_func((GDestroyNotify)module_unref);
    resolver->binaries = g_ptr_array_new_with_free_func(free_binary);
    resolver->by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const char *const *path = import->request->symbols; path && *path; path++) {
        g_autofree char *whole = g_canonicalize_filename(*path, NULL);
        Module *module = module_open(whole, error);
        if (!module)
            return NULL;
        g_ptr_array_add(resolver->given, module);
    }
    return g_steal_pointer(&resolver);
}

void resolver_free(Resolver *resolver)
{
    if (!resolver)
        return;
    frame_lines_clear(&resolver->lines);
    g_ptr_array_unref(resolver->given);
    g_ptr_array_unref(resolver->binaries);
    g_hash_table_unref(resolver->by_path);
    key_set_clear(&resolver->frames);
    g_free(resolver);
}

static Module *open_binary(const Resolver *resolver, const char *path, GError **error)
{
    g_autofree char *name = g_path_get_basename(path);
    for (guint i = 0; i < resolver->given->len; i++) {
        Module *given = resolver->given->pdata[i];
        if (strcmp(strrchr(given->path, '/') + 1, name) == 0)
            return module_ref(given);
    }
    g_autofree char *here = path_remap(resolver->import->request->remaps, path);
    return module_open(here, error);
}

static Binary *find_binary(Resolver *resolver, const char *path)
{
    Binary *binary = g_hash_table_lookup(resolver->by_path, path);
    if (binary)
        return binary;
    binary = g_new0(Binary, 1);
    g_ptr_array_add(resolver->binaries, binary);
    g_hash_table_insert(resolver->by_path, g_strdup(path), binary);

    g_autoptr(GError) error = NULL;
    g_autoptr(GString) raw = flat_unescape(path);
    binary->module = open_binary(resolver, raw->str, &error);
    binary->problem = error ? g_strdup(error->message) : NULL;
    binary->written = stack_writer_add_module(&resolver->stacks, resolver->binaries->len, path,
                                              binary->module ? binary->module->build_id : NULL);
    return binary;
}

/* How the offsets of one entry become addresses in its binary. */
typedef struct {
    guint64 base;
    const CodeSegment *segment; /* NULL if they cannot */
} Placement;

static gboolean is_placed(Placement placement, const FlatBucket *bucket)
{
    const CodeSegment *segment = placement.segment;
    guint64 address;
    return segment && g_uint64_checked_add(&address, placement.base, bucket->offset) &&
           address - segment->address < segment->size;
}

typedef struct {
    guint64 placed, stray;
} Fit;

static Fit fit_of(const FlatModule *entry, Placement placement)
{
    Fit fit = {0};
    for (guint i = 0; i < entry->events->len; i++) {
        const Array *buckets = array_index(entry->events, FlatEvent, i).buckets;
        for (guint b = 0; b < buckets->len; b++) {
            const FlatBucket *bucket = &array_index(buckets, FlatBucket, b);
            *(is_placed(placement, bucket) ? &fit.placed : &fit.stray) += bucket->samples;
        }
    }
    return fit;
}

/*
 * A profile holds no build id, so a wrong binary shows only when the samples miss its code. A path
 * that occurs again, `repeats` times so far, stands for its next executable segment.
 */
static Placement place_entry(const Module *binary, const FlatModule *entry, guint repeats)
{
    for (guint i = 0; binary && i < binary->code->len; i++) {
        const CodeSegment *segment = &array_index(binary->code, CodeSegment, i);
        gboolean moves = binary->is_position_independent;
        if (moves && i != repeats % binary->code->len)
            continue;
        Placement placement = {moves ? segment->address : entry->load_address, segment};
        Fit fit = fit_of(entry, placement);
        if (fit.placed > fit.stray)
            return placement;
    }
    return (Placement){0};
}

/* A bucket may begin in the padding before a function. */
static SiteName name_bucket(Module *module, guint64 address)
{
    for (guint64 byte = 0; byte < FLAT_BUCKET_SPAN; byte++) {
        SiteName found = module_name_at(module, address + byte);
        if (found.name)
            return found;
    }
    return module_name_at(module, address);
}

static void write_frame(Resolver *resolver, gint64 id, const Binary *binary, gboolean fits,
                        guint64 address, guint64 address_in_process)
{
    SiteName found = fits ? name_bucket(binary->module, address) : (SiteName){0};
    g_autofree char *name = found.name;
    stack_writer_add_frame(&resolver->stacks, id,
                           (FrameToWrite){binary->written, name, fits, address_in_process,
                                          found.address, found.function_start});
    stack_writer_add_stack(&resolver->stacks, id, STACK_SOURCE_SAMPLE, &id, 1);
    SourceLines *lines = fits ? module_source_lines(binary->module) : NULL;
    if (lines)
        frame_lines_write(&resolver->lines, id, source_lines_find(lines, found.address),
                          source_lines_build_time(lines));
}

static gboolean has_buckets(const FlatModule *entry)
{
    for (guint i = 0; i < entry->events->len; i++) {
        if (array_index(entry->events, FlatEvent, i).buckets->len)
            return TRUE;
    }
    return FALSE;
}

static void resolve_entry(Resolver *resolver, FlatModule *entry, guint repeats, gint64 written)
{
    /* Most modules have none, and are never opened. */
    if (!has_buckets(entry))
        return;
    Binary *binary = find_binary(resolver, entry->path);
    Placement placement = place_entry(binary->module, entry, repeats);
    for (guint i = 0; i < entry->events->len; i++) {
        Array *buckets = array_index(entry->events, FlatEvent, i).buckets;
        for (guint b = 0; b < buckets->len; b++) {
            FlatBucket *bucket = &array_index(buckets, FlatBucket, b);
            gboolean fits = is_placed(placement, bucket);
            guint64 address = fits ? placement.base + bucket->offset : 0;
            guint32 known = resolver->frames.count;
            bucket->stack = 1 + key_set_add(&resolver->frames,
                                            KEY_OF(binary->written.id, fits, (gint64)address));
            if (bucket->stack > known)
                write_frame(resolver, bucket->stack, binary, fits, address,
                            entry->load_address + bucket->offset);
            binary->unresolved_samples += fits ? 0 : bucket->samples;
        }
    }
    binary->lends_names |= placement.segment != NULL;
    binary->is_newer_than_profile |=
        placement.segment && written && binary->module->when_opened.st_mtime > written;
}

void resolver_run(Resolver *resolver, FlatProfile *profile, gint64 written)
{
    g_autoptr(GHashTable) repeats = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < profile->modules->len; i++) {
        FlatModule *entry = &array_index(profile->modules, FlatModule, i);
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(repeats, entry->path));
        g_hash_table_insert(repeats, (char *)entry->path, GUINT_TO_POINTER(count + 1));
        resolve_entry(resolver, entry, count, written);
    }
}

static void note_binary(Import *import, const Binary *binary)
{
    if (!binary->module)
        import_note(import, SEVERITY_WARNING,
                    "%ju samples have no names: %s; --remap OLD=NEW or --symbols FILE says where "
                    "it is",
                    (uintmax_t)binary->unresolved_samples, binary->problem);
    else if (binary->unresolved_samples)
        import_note(import, SEVERITY_WARNING,
                    "%ju samples have no names: they lie outside the code of %s%s",
                    (uintmax_t)binary->unresolved_samples, binary->module->path,
                    binary->lends_names ? "; if it is another build, the other names are wrong too"
                                        : ", so it is not the file that ran");
    else
        import_note(import, SEVERITY_WARNING,
                    "%s is newer than the profile; if it was rebuilt, its names are wrong",
                    binary->module->path);
}

void resolver_finish(Resolver *resolver)
{
    stack_writer_finish(&resolver->stacks, FALSE);
    guint count = 0;
    for (guint i = 0; i < resolver->binaries->len; i++) {
        const Binary *binary = resolver->binaries->pdata[i];
        if ((binary->unresolved_samples || binary->is_newer_than_profile) &&
            count++ < MAX_MODULES_NOTED)
            note_binary(resolver->import, binary);
    }
    if (count > MAX_MODULES_NOTED)
        import_note(resolver->import, SEVERITY_WARNING, "%u more modules are missing or in doubt",
                    count - MAX_MODULES_NOTED);
    for (guint i = 0; i < resolver->given->len; i++) {
        const Module *given = resolver->given->pdata[i];
        if (given->references == 1)
            import_note(resolver->import, SEVERITY_WARNING,
                        "no module with samples has the name of %s; --remap OLD=NEW also renames",
                        given->path);
    }
}

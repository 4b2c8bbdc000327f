#include "import/pprof/locations.h"

#include "symbols/symbol_table.h"

/* A profile may ask that frames such as its allocator's be dropped, with all that they call. */
typedef enum {
    KEPT,
    DROPS_CALLEES, /* an inlined call in it is dropped */
    DROPPED,
} Pruning;

typedef struct {
    gint64 frame; /* 0 until it is written */
    Pruning pruning;
} Place;

struct Locations {
    PprofStacks *stacks;
    const PprofTables *tables;
    Binaries *binaries;
    Groups places, modules; /* Place and WrittenModule, by the profile's ids */
    GRegex *drop, *keep;
    Array *frame_ids;
};

/* The pattern is for a whole name, without the parameters of C++. */
static GRegex *pattern_of(const PprofTables *tables, FieldNumber field)
{
    const char *text = pprof_string(tables, (gint64)tables->numbers[field]);
    g_autofree char *whole = g_strdup_printf("(*LIMIT_MATCH=100000)^(?:%s)(?:\\(.*)?$", text);
    return *text ? g_regex_new(whole, G_REGEX_RAW, 0, NULL) : NULL;
}

Locations *locations_new(PprofStacks *stacks, const PprofTables *tables, Binaries *binaries)
{
    Locations locations = {stacks,
                           tables,
                           binaries,
                           groups_init(sizeof(Place), NULL),
                           groups_init(sizeof(WrittenModule), NULL),
                           pattern_of(tables, FIELD_DROP_FRAMES),
                           pattern_of(tables, FIELD_KEEP_FRAMES),
                           array_new(sizeof(gint64))};
    return g_memdup2(&locations, sizeof locations);
}

void locations_free(Locations *locations)
{
    groups_clear(&locations->places);
    groups_clear(&locations->modules);
    g_clear_pointer(&locations->drop, g_regex_unref);
    g_clear_pointer(&locations->keep, g_regex_unref);
    array_unref(locations->frame_ids);
    g_free(locations);
}

static const char *path_of(const Locations *locations, const Pprof__Mapping *mapping)
{
    const char *path = mapping ? pprof_string(locations->tables, mapping->filename) : "";
    return *path ? path : "[unknown]";
}

static WrittenModule module_of(Locations *locations, const Pprof__Mapping *mapping)
{
    WrittenModule *module =
        groups_get(&locations->modules, KEY_OF(mapping ? (gint64)mapping->id : 0));
    if (!module->id)
        *module = stack_writer_add_module(
            &locations->stacks->writer, ++locations->stacks->module_count,
            path_of(locations, mapping),
            mapping ? pprof_string(locations->tables, mapping->build_id) : NULL);
    return *module;
}

static void clear_place(gpointer place)
{
    g_free((char *)((SourcePlace *)place)->inlined);
}

static void add_named_places(const Locations *locations, const Pprof__Location *location,
                             Array *places)
{
    const PprofTables *tables = locations->tables;
    for (size_t i = 0; i < location->n_line; i++) {
        const Pprof__Line *line = location->line[i];
        g_autoptr(Pprof__Function) function =
            pprof_find(&tables->functions, &pprof__function__descriptor, line->function_id);
        const char *name =
            function ? pprof_string(tables, function->name ?: function->system_name) : "";
        if (!*name)
            continue;
        const char *file = pprof_string(tables, function->filename);
        SourcePlace place = {g_str_has_prefix(name, "_Z") ? symbol_readable_name(name)
                                                          : g_strdup(name),
                             *file ? file : NULL, CLAMP(line->line, 0, G_MAXINT32)};
        array_add(places, place);
    }
}

static gboolean is_hexadecimal(const char *text)
{
    return *text && !text[strspn(text, "0123456789abcdef")];
}

/* Profilers for C++ leave the names to whoever reads the profile. */
static void look_up_places(const Locations *locations, const Pprof__Mapping *mapping,
                           FrameToWrite *frame, Array *places)
{
    const char *id = pprof_string(locations->tables, mapping->build_id);
    RecordedFile file = {path_of(locations, mapping), is_hexadecimal(id) ? id : NULL};
    Module *module = binaries_get(locations->binaries, &file);
    if (!module)
        return;
    SiteName found = code_site_name(module_site(module, frame->address_in_file));
    frame->address_in_file = found.address;
    frame->function_start = found.function_start;
    SourceLines *lines = found.name ? module_source_lines(module) : NULL;
    InlineChain chain = lines ? source_lines_find(lines, found.address) : (InlineChain){0};
    for (guint i = 0; found.name && i < MAX(chain.count, 1); i++) {
        SourcePlace place = chain.count ? chain.places[i] : (SourcePlace){0};
        place.inlined = g_strdup(place.inlined ?: found.name);
        array_add(places, place);
    }
    g_free(found.name);
}

/* Returns the position of the first place that is kept, which is past the last if none is. */
static guint first_kept(const Locations *locations, const Array *places)
{
    for (guint i = places->len; locations->drop && i; i--) {
        const char *name = array_index(places, SourcePlace, i - 1).inlined;
        if (g_regex_match(locations->drop, name, 0, NULL) &&
            !(locations->keep && g_regex_match(locations->keep, name, 0, NULL)))
            return i;
    }
    return 0;
}

/* The last place is the frame's own function, whose name the frame has. */
static void write_lines(const Locations *locations, gint64 frame, Array *places, guint first)
{
    if (!places->len)
        return;
    SourcePlace *own = &array_index(places, SourcePlace, places->len - 1);
    clear_place(own);
    own->inlined = NULL;
    InlineChain chain = {&array_index(places, SourcePlace, first),
                         places->len - first - !own->file};
    gint64 taken_at = (gint64)(locations->tables->numbers[FIELD_TIME] / 1000000000);
    frame_lines_write(&locations->stacks->lines, frame, chain, taken_at ?: G_MAXINT64);
}

/* weft's own export calls a function without a symbol "0x159c0 in liblzma.so.5". */
static void take_name(FrameToWrite *frame, const char *name)
{
    char *rest = NULL;
    guint64 start = g_str_has_prefix(name, "0x") ? g_ascii_strtoull(name, &rest, 16) : 0;
    if (!rest || !g_str_has_prefix(rest, " in ")) {
        frame->name = name;
        return;
    }
    frame->has_addresses = TRUE;
    frame->address_in_file = frame->function_start = start;
}

static Place write_frame(Locations *locations, const Pprof__Location *location)
{
    g_autoptr(Pprof__Mapping) mapping =
        pprof_find(&locations->tables->mappings, &pprof__mapping__descriptor, location->mapping_id);
    guint64 offset =
        location->address + (mapping ? mapping->file_offset - mapping->memory_start : 0);
    gboolean is_kernel = g_str_has_prefix(path_of(locations, mapping), KERNEL_MODULE_PATH);
    FrameToWrite frame = {module_of(locations, mapping),
                          NULL,
                          location->address != 0,
                          location->address,
                          offset,
                          offset,
                          is_kernel ? UNWOUND_BY_KERNEL : NOT_UNWOUND};
    g_autoptr(Array) places = array_new(sizeof(SourcePlace));
    array_set_clear_func(places, clear_place);
    add_named_places(locations, location, places);
    if (!places->len && mapping && location->address)
        look_up_places(locations, mapping, &frame, places);
    if (places->len)
        take_name(&frame, array_index(places, SourcePlace, places->len - 1).inlined);

    guint first = first_kept(locations, places);
    Place place = {++locations->stacks->frame_count, !first                ? KEPT
                                                     : first < places->len ? DROPS_CALLEES
                                                                           : DROPPED};
    stack_writer_add_frame(&locations->stacks->writer, place.frame, frame);
    write_lines(locations, place.frame, places, place.pruning == DROPS_CALLEES ? first : 0);
    return place;
}

static Place place_of(Locations *locations, guint64 id)
{
    Place *place = groups_get(&locations->places, KEY_OF((gint64)id));
    g_autoptr(Pprof__Location) location =
        place->frame ? NULL
                     : pprof_find(&locations->tables->locations, &pprof__location__descriptor, id);
    if (location)
        *place = write_frame(locations, location);
    return *place;
}

gint64 locations_stack_of(Locations *locations, const Pprof__Sample *sample)
{
    size_t count = sample->n_location_id, first = 0;
    gint64 *frames = (gint64 *)array_set_size(locations->frame_ids, count + 1)->data;
    gboolean has_kept = FALSE;
    for (size_t depth = count; depth--;) {
        Place place = place_of(locations, sample->location_id[depth]);
        if (!place.frame)
            return 0;
        frames[depth] = place.frame;
        if (has_kept && place.pruning != KEPT) {
            first = depth + (place.pruning == DROPPED);
            break;
        }
        has_kept |= place.pruning == KEPT;
    }
    PprofStacks *stacks = locations->stacks;
    guint32 known = stacks->stacks.count;
    gint64 id = 1 + key_set_add(&stacks->stacks, frames + first, count - first);
    if (id > known)
        stack_writer_add_stack(&stacks->writer, id, STACK_SOURCE_SAMPLE, frames + first,
                               count - first);
    return id;
}

/* The flame graph of one report. */
#include "export/stacks/flame_svg.h"

static void write_amount(Sink *sink, const FlameNode *node, double percent, const void *profile)
{
    g_autofree char *weight = profile_weight_text(profile, node->total);
    sink_printf(sink, "%s, %.2f%%", weight, percent);
}

/* The hue tells the program, libraries and the kernel apart; the name varies it a little. */
static void write_colour(Sink *sink, const FlameNode *node, const void *profile G_GNUC_UNUSED)
{
    const Frame *frame = &node->frame;
    guint hash = g_str_hash(frame->function) * 2654435761u >> 16;
    gboolean is_library = *frame->module != '/' || strstr(frame_module_name(frame), ".so");
    unsigned hue = frame->is_kernel ? 195 : is_library ? 40 : 10;
    sink_printf(sink, "hsl(%u,%u%%,%u%%)", hue + hash % 14, frame->is_marker ? 0 : 85,
                (frame->is_marker || frame->is_inlined ? 80 : 66) + hash / 14 % 10);
}

static char *heading_of(const Profile *profile, ProfileKind kind, gint64 total)
{
    g_autofree char *name = g_path_get_basename(report_path(profile->report));
    g_autofree char *weight = profile_weight_text(profile, total);
    if (profile->names.weight)
        return g_strdup_printf("%s: %s%s%s", name, weight, profile->names.phrase ? " " : "",
                               profile->names.phrase ?: "");
    if (profile->is_flat)
        return g_strdup_printf("%s: %s of %s", name, weight, profile->event.name);
    if (profile->event.name)
        return g_strdup_printf("%s: %s, %s", name, weight, sampled_event_phrase(profile->report));
    static const char *const places[] = {[PROFILE_OF_CPU] = "on the CPU",
                                         [PROFILE_OF_OS_CALLS] = "in OS calls",
                                         [PROFILE_OF_OFF_CPU] = "off the CPU",
                                         [PROFILE_OF_WALL_CLOCK] =
                                             "of wall time, over all threads"};
    return g_strdup_printf("%s: %s %s", name, weight,
                           profile->unit == UNIT_CYCLES ? "on the DSP" : places[kind]);
}

static gboolean write_flamegraph(const ExportRequest *request, Sink *sink, GError **error)
{
    g_autoptr(Profile) profile = choose_profile(request, error);
    if (!profile)
        return FALSE;
    g_autoptr(Array) nodes = flame_new(profile);
    g_autofree char *heading =
        heading_of(profile, request->stacks, array_index(nodes, FlameNode, 0).total);
    const char *legend =
        "Red is the program, yellow its libraries, blue the kernel; pale frames are inlined.";
    flame_svg_write(sink, nodes,
                    &(FlameLook){heading, legend, write_amount, write_colour, profile});
    return TRUE;
}

const ExportFormat flamegraph_format = {.name = "flamegraph",
                                        .suffix = ".svg",
                                        .takes = EXPORT_TAKES_WINDOW | EXPORT_TAKES_STACKS,
                                        .write = write_flamegraph};

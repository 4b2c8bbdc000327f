/*
 * A flame graph as one SVG file. The root is on top, so that one deep stack cannot push the rest
 * off the screen. Each frame is an inner <svg>, which clips its own label, placed in percent. So
 * the picture fits any width and needs its script only to zoom and search.
 */
#include "export/stacks/flame_svg.h"

#include "base/message.h"

enum {
    ROW_HEIGHT = 18,
    HEADER_HEIGHT = 56,
    FOOTER_HEIGHT = 12,
};

#define NARROWEST_FRAME_PERCENT 0.01
#define NARROWEST_LABEL_PERCENT 1.5
#define NARROWEST_LABEL_TEXT G_STRINGIFY(NARROWEST_LABEL_PERCENT)

static const char style[] = "text { font: 12px system-ui, sans-serif; fill: #1d1d1f }\n"
                            "#heading { font-size: 17px; font-weight: 600 }\n"
                            "#hint { fill: #5f6368 }\n"
                            "#frames svg, #search { cursor: pointer }\n"
                            "#frames rect { stroke: #fff; stroke-width: 1px }\n"
                            "#frames svg:hover rect { filter: brightness(88%) }\n"
                            "#frames .narrow text { display: none }\n"
                            "#frames .narrow rect { stroke-width: 0.3px }\n"
                            "#frames .match rect { fill: #c77dff }\n";

static const char script[] =
    "const frames = [...document.querySelectorAll('#frames svg')].map(node => ({\n"
    "  node, name: node.querySelector('text').textContent,\n"
    "  x: +node.dataset.offset, width: +node.dataset.total }));\n"
    "for (const focus of frames) focus.node.onclick = () => {\n"
    "  for (const { node, x, width } of frames) {\n"
    "    const from = Math.max(x, focus.x), to = Math.min(x + width, focus.x + focus.width);\n"
    "    const percent = 100 * Math.max(to - from, 0) / focus.width;\n"
    "    node.setAttribute('x', 100 * (from - focus.x) / focus.width + '%');\n"
    "    node.setAttribute('width', percent + '%');\n"
    "    node.classList.toggle('narrow', percent < " NARROWEST_LABEL_TEXT ");\n"
    "  }\n"
    "};\n"
    "const search = document.getElementById('search');\n"
    "search.onclick = () => {\n"
    "  const wanted = prompt('Find the functions whose names hold:');\n"
    "  let found = 0, covered = 0;\n"
    "  for (const { node, name, x, width } of frames) {\n"
    "    if (!node.classList.toggle('match', !!wanted && name.includes(wanted))) continue;\n"
    "    if (x >= covered) { found += width; covered = x + width; }\n"
    "  }\n"
    "  const share = (100 * found / frames[0].width).toFixed(1);\n"
    "  search.textContent = wanted ? `${wanted}: ${share}%` : 'Search';\n"
    "};\n";

void write_xml_text(Sink *sink, const char *text)
{
    g_autoptr(GString) printable = g_string_new(NULL);
    append_printable(printable, text, -1);
    /* Valid in UTF-8, but not in XML. */
    g_string_replace(printable, "\uFFFE", "\uFFFD", 0);
    g_string_replace(printable, "\uFFFF", "\uFFFD", 0);
    g_autofree char *escaped = g_markup_escape_text(printable->str, (gssize)printable->len);
    sink_text(sink, escaped);
}

static double percent_of(gint64 weight, const FlameNode *root)
{
    return 100.0 * (double)weight / (double)root->total;
}

static void write_frame(Sink *sink, const FlameLook *look, const FlameNode *node,
                        const FlameNode *root)
{
    double width = percent_of(node->total, root);
    sink_printf(sink,
                "<svg x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\" data-offset=\"%jd\" "
                "data-total=\"%jd\"%s><title>",
                percent_of(node->offset, root), node->depth * ROW_HEIGHT, width, ROW_HEIGHT,
                (intmax_t)node->offset, (intmax_t)node->total,
                width < NARROWEST_LABEL_PERCENT ? " class=\"narrow\"" : "");
    write_xml_text(sink, node->frame.function);
    sink_text(sink, node->frame.is_inlined ? " (inlined)\n" : "\n");
    look->write_amount(sink, node, width, look->data);
    sink_text(sink, *node->frame.module ? "\n" : "");
    write_xml_text(sink, node->frame.module);
    sink_text(sink, node->frame.file ? "\n" : "");
    write_xml_text(sink, node->frame.file ?: "");
    sink_text(sink, "</title><rect width=\"100%\" height=\"100%\" rx=\"2\" fill=\"");
    look->write_colour(sink, node, look->data);
    sink_text(sink, "\"/><text x=\"4\" y=\"13\">");
    write_xml_text(sink, node->frame.function);
    sink_text(sink, "</text></svg>\n");
}

static void write_header(Sink *sink, const FlameLook *look, guint32 deepest)
{
    sink_printf(sink,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\">\n"
                "<style>\n%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                "<text id=\"heading\" x=\"1%%\" y=\"24\">",
                HEADER_HEIGHT + (deepest + 1) * ROW_HEIGHT + FOOTER_HEIGHT, style);
    write_xml_text(sink, look->heading);
    sink_printf(sink,
                "</text>\n<text id=\"hint\" x=\"1%%\" y=\"43\">Click a frame to zoom in, and the "
                "top one to zoom out. %s</text>\n"
                "<text id=\"search\" x=\"99%%\" y=\"24\" text-anchor=\"end\">Search</text>\n",
                look->legend);
}

static gboolean is_shown(const FlameNode *node, const FlameNode *root)
{
    return percent_of(node->total, root) >= NARROWEST_FRAME_PERCENT;
}

void flame_svg_write(Sink *sink, const Array *nodes, const FlameLook *look)
{
    const FlameNode *root = &array_index(nodes, FlameNode, 0), *end = root + nodes->len;
    guint32 deepest = 0;
    for (const FlameNode *node = root; node < end; node++) {
        if (is_shown(node, root))
            deepest = MAX(deepest, node->depth);
    }

    write_header(sink, look, deepest);
    sink_printf(sink, "<svg id=\"frames\" x=\"1%%\" y=\"%d\" width=\"98%%\">\n", HEADER_HEIGHT);
    for (const FlameNode *node = root; node < end; node++) {
        if (is_shown(node, root))
            write_frame(sink, look, node, root);
    }
    sink_printf(sink, "</svg>\n<script><![CDATA[{\n%s}]]></script>\n</svg>\n", script);
}

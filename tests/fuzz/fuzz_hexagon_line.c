/* The input is one line of a Hexagon log: as it is, and after the beginnings of some events. */
#include <jansson.h>
#include <stdlib.h>

#include "import/hexagon/packet.h"
#include "import/hexagon/parser.h"

static void parse(Parser *parser, const char *prefix, const uint8_t *data, size_t size)
{
    /* Of the exact size, so that a read past the end is seen. */
    size_t length = strlen(prefix) + size;
    g_autofree char *line = g_malloc0(length + 1);
    memcpy(stpcpy(line, prefix), data, size);
    HexagonEvent event = {0};
    if (parser_read(parser, line, length, &event) != LINE_EVENT || !event.text)
        return;
    /* The view puts this text into JSON as it is. */
    g_autofree char *object = g_strconcat("{", event.text, "}", NULL);
    json_auto_t *json = json_loads(object, 0, NULL);
    if (!json || (event.tag == TAG_SWTS && strlen(event_thread_name(&event)) > size))
        abort();
    g_free(event.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const prefixes[] = {
        "SWTS,CY=1,TH=0,ASID=0,SWT=1,NAME=", "COF,CY=1,TH=0,PC=0,DPC=0,TYPE=", "BUS,CY=1,",
        "MEMR,CY=1,TH=0,PC=0,VA=0,NB=4,DP=Y,PA=", "HTSC,TH=0,CY="};
    static Parser *parser;
    parser = parser ?: parser_new(G_MAXINT32);
    parse(parser, "", data, size);
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        parse(parser, prefixes[i], data, size);
    packet_kind(cursor_over(data, size));
    return 0;
}

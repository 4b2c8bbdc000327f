#pragma once

#include "export/stacks/flame.h"

/* What differs between kinds of flame graph. */
typedef struct {
    const char *heading; /* any text */
    const char *legend;  /* XML */
    /* For a frame's tooltip. `percent` is its width. */
    void (*write_amount)(Sink *sink, const FlameNode *node, double percent, const void *data);
    void (*write_colour)(Sink *sink, const FlameNode *node, const void *data);
    const void *data;
} FlameLook;

/* `nodes` are laid out already. */
void flame_svg_write(Sink *sink, const Array *nodes, const FlameLook *look);

void write_xml_text(Sink *sink, const char *text);

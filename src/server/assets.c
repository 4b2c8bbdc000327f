#include "server/assets.h"

#include <glib.h>
#include <string.h>

#define EMBED(symbol, file) \
    extern const char symbol[] __attribute__((visibility("hidden"))); \
    __asm__(".pushsection .rodata\n" #symbol ":\n" \
            ".incbin \"" BUNDLE_FOLDER "/" file "\"\n" \
            ".byte 0\n" \
            ".popsection")

EMBED(index_html, "index.html");
EMBED(icon_svg, "icon.svg");
EMBED(main_js, "main.js");
EMBED(style_css, "style.css");

static const Asset assets[] = {
    {"/", "text/html; charset=utf-8", index_html},
    {"/icon.svg", "image/svg+xml", icon_svg},
    {"/main.js", "text/javascript; charset=utf-8", main_js},
    {"/style.css", "text/css; charset=utf-8", style_css},
};

const Asset *asset_find(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(assets); i++) {
        if (strcmp(path, assets[i].path) == 0)
            return &assets[i];
    }
    return NULL;
}

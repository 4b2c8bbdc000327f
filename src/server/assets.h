/* The files of the page, which are part of the program. */
#pragma once

typedef struct {
    const char *path;
    const char *content_type;
    const char *text; /* @TOKEN@ stands for the access token */
} Asset;

/* NULL if there is none at that path. */
const Asset *asset_find(const char *path);

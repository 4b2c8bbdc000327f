#include "analysis/stats/label_set.h"

void label_set_clear(LabelSet *set)
{
    key_set_clear(&set->keys);
    g_free(set->scratch);
    *set = (LabelSet){set->width};
}

/* Each label is a byte for its type, and then a number or a whole text. */
guint32 label_set_add(LabelSet *set, const Value *labels)
{
    size_t used = 0;
    for (const Value *label = labels; label < labels + set->width; label++) {
        gboolean is_text = label->type == VALUE_TEXT;
        size_t size = is_text                     ? strlen(label->text) + 1
                      : label->type == VALUE_NULL ? 0
                                                  : sizeof label->integer;
        if (G_UNLIKELY((used + size) / 8 + 2 > set->scratch_words)) {
            set->scratch_words = (used + size) / 4 + 16;
            set->scratch = g_renew(gint64, set->scratch, set->scratch_words);
        }
        char *out = (char *)set->scratch + used;
        *out = (char)label->type;
        memcpy(out + 1, is_text ? label->text : (const char *)&label->integer, size);
        memset(out + 1 + size, 0, 8);
        used += 1 + size;
    }
    return key_set_add(&set->keys, set->scratch, (used + 7) / 8);
}

void labels_unpack(const gint64 *words, size_t width, Value *labels)
{
    const char *at = (const char *)words;
    for (Value *label = labels; label < labels + width; label++) {
        *label = (Value){(guint8)*at++};
        if (label->type == VALUE_TEXT) {
            *label = value_text(at);
            at += label->length + 1;
        } else if (label->type != VALUE_NULL) {
            memcpy(&label->integer, at, sizeof label->integer);
            at += sizeof label->integer;
        }
    }
}

#include "probe/bytes.h"

#include "arch/arch.h"

/* Compilers call these two for large structs. */
void *memcpy(void *to, const void *from, size_t size)
{
    arch_copy(to, from, size);
    return to;
}

void *memset(void *to, int value, size_t size)
{
    for (volatile char *at = to; size--; at++)
        *at = (char)value;
    return to;
}

size_t text_length(const char *text, size_t limit)
{
    size_t length = 0;
    while (length < limit && text[length])
        length++;
    return length;
}

const char *text_after(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++) {
        if (*text != *prefix)
            return NULL;
    }
    return text;
}

int text_compare(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return (unsigned char)*a - (unsigned char)*b;
}

bool text_equal(const char *a, const char *b)
{
    return text_compare(a, b) == 0;
}

bool text_contains(const char *text, const char *part)
{
    for (; *text; text++) {
        if (text_after(text, part))
            return true;
    }
    return false;
}

char *text_append(char *to, const char *text)
{
    while ((*to = *text++))
        to++;
    return to;
}

char *text_append_number(char *to, uint64_t number)
{
    if (number >= 10)
        to = text_append_number(to, number / 10);
    return text_append(to, (char[]){(char)('0' + number % 10), '\0'});
}

uint64_t text_number(const char *text)
{
    uint64_t number = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        number = number * 10 + (uint64_t)(*text - '0');
    return number;
}

#include "symbols/address_space.h"

static _Atomic guint64 last_version;

static void clear_mapping(gpointer mapping)
{
    module_unref(((Mapping *)mapping)->module);
}

static void insert(AddressSpace *space, guint position, Mapping mapping)
{
    if (mapping.module)
        module_ref(mapping.module);
    array_insert(space->mappings, position, &mapping, 1);
}

static AddressSpace *copy_of(const AddressSpace *original, Module *generated)
{
    AddressSpace *space = g_new0(AddressSpace, 1);
    space->references = 1;
    space->version = ++last_version;
    space->generated = generated;
    space->mappings = array_new(sizeof(Mapping));
    array_set_clear_func(space->mappings, clear_mapping);
    for (guint i = 0; original && i < original->mappings->len; i++)
        insert(space, i, array_index(original->mappings, Mapping, i));
    return space;
}

AddressSpace *address_space_new(guint32 pid, const AddressSpace *parent)
{
    return copy_of(parent, module_new_generated(pid));
}

AddressSpace *address_space_ref(AddressSpace *space)
{
    g_atomic_int_inc(&space->references);
    return space;
}

void address_space_unref(AddressSpace *space)
{
    if (!space || !g_atomic_int_dec_and_test(&space->references))
        return;
    array_unref(space->mappings);
    module_unref(space->generated);
    g_free(space);
}

static guint first_ending_after(const AddressSpace *space, guint64 address)
{
    guint low = 0;
    for (guint high = space->mappings->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (array_index(space->mappings, Mapping, middle).end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const Mapping *address_space_find(const AddressSpace *space, guint64 address)
{
    guint position = first_ending_after(space, address);
    if (position == space->mappings->len)
        return NULL;
    const Mapping *mapping = &array_index(space->mappings, Mapping, position);
    return mapping->start <= address ? mapping : NULL;
}

Array *address_space_overlaps(const AddressSpace *space, guint64 start, guint64 end)
{
    Array *found = array_new(sizeof(Mapping));
    array_set_clear_func(found, clear_mapping);
    for (guint i = first_ending_after(space, start); i < space->mappings->len; i++) {
        Mapping mapping = array_index(space->mappings, Mapping, i);
        if (mapping.start >= end)
            break;
        if (mapping.module)
            module_ref(mapping.module);
        array_add(found, mapping);
    }
    return found;
}

/* Makes `address` a border between mappings, and returns the position of the first from there. */
static guint split_at(AddressSpace *space, guint64 address)
{
    guint position = first_ending_after(space, address);
    Mapping *lower = (Mapping *)address_space_find(space, address);
    if (!lower || lower->start == address)
        return position;
    Mapping upper = {address, lower->end, lower->offset + (address - lower->start), lower->module};
    lower->end = address;
    insert(space, position + 1, upper);
    return position + 1;
}

/* JIT compilers flip the protection of the same pages over and over. */
static gboolean is_already_there(const AddressSpace *space, const Mapping *mapping)
{
    const Mapping *old = address_space_find(space, mapping->start);
    return old && old->module == mapping->module && old->end >= mapping->end &&
           (!old->module || old->offset - old->start == mapping->offset - mapping->start);
}

void address_space_map(AddressSpace **space, const Mapping *mapping)
{
    if (mapping->end <= mapping->start || is_already_there(*space, mapping))
        return;
    if (g_atomic_int_get(&(*space)->references) > 1) {
        AddressSpace *shared = *space;
        *space = copy_of(shared, module_ref(shared->generated));
        address_space_unref(shared);
    }
    (*space)->version = ++last_version;
    (*space)->is_recorded = FALSE;
    guint first = split_at(*space, mapping->start);
    guint after = split_at(*space, mapping->end);
    insert(*space, after, *mapping);
    if (after > first)
        array_remove((*space)->mappings, first, after - first);
}

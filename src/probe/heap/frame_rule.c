/*
 * As much of DWARF's call frame information as compilers emit for ordinary functions. The tables
 * are those that the program's own exceptions rely on.
 */
#include "probe/heap/heap.h"

enum {
    /* DW_EH_PE_ */
    POINTER_UDATA4 = 0x03,
    POINTER_SDATA4 = 0x0b,
    POINTER_FORMAT = 0x0f,
    POINTER_RELATIVE_SDATA4 = 0x1b,
    POINTER_IN_TABLE = 0x3b,

    MAX_SAVED_STATES = 4,
};

/* DW_CFA_. The last three have an operand in their low bits. */
enum {
    NOP = 0x00,
    ADVANCE_LOC1 = 0x02,
    ADVANCE_LOC2 = 0x03,
    ADVANCE_LOC4 = 0x04,
    OFFSET_EXTENDED = 0x05,
    RESTORE_EXTENDED = 0x06,
    UNDEFINED = 0x07,
    REMEMBER_STATE = 0x0a,
    RESTORE_STATE = 0x0b,
    DEF_CFA = 0x0c,
    DEF_CFA_REGISTER = 0x0d,
    DEF_CFA_OFFSET = 0x0e,
    NEGATE_RA_STATE = 0x2d,
    GNU_ARGS_SIZE = 0x2e,
    ADVANCE_LOC = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
};

typedef struct {
    const uint8_t *at, *end;
} Reader;

typedef struct {
    uint64_t cfa_register, cfa_offset;
    int64_t return_offset, fp_offset; /* from the CFA; 0 if it is not saved */
    bool is_root;
} State;

typedef struct {
    uint64_t code_factor, return_register;
    int64_t data_factor;
    uintptr_t location, wanted;
    State state, initial;
} Machine;

static uint64_t take_fixed(Reader *in, int size)
{
    uint64_t value = 0;
    for (int i = 0; i < size && in->at < in->end; i++)
        value |= (uint64_t)*in->at++ << 8 * i;
    return value;
}

static uint64_t take_leb(Reader *in, bool is_signed)
{
    uint64_t value = 0, byte = 0x80;
    int shift = 0;
    for (; byte & 0x80 && shift < 63; shift += 7) {
        byte = take_fixed(in, 1);
        value |= (byte & 0x7f) << shift;
    }
    return is_signed && byte & 0x40 ? value | -(1ULL << shift) : value;
}

/* What follows the length of a CIE or an FDE. It is empty for the 64-bit form. */
static Reader entry_at(const uint8_t *start)
{
    uint32_t length = take_fixed(&(Reader){start, start + 4}, 4);
    return (Reader){start + 4, start + 4 + (length == UINT32_MAX ? 0 : length)};
}

static void set_saved(Machine *machine, uint64_t number, int64_t offset)
{
    if (number == machine->return_register)
        machine->state.return_offset = offset;
    else if (number == REGISTER_FP)
        machine->state.fp_offset = offset;
}

static void restore_saved(Machine *machine, uint64_t number)
{
    const State *initial = &machine->initial;
    set_saved(machine, number, number == REGISTER_FP ? initial->fp_offset : initial->return_offset);
}

/* As far as the wanted location. False at an instruction that it does not know. */
static bool run(Machine *machine, Reader in)
{
    State saved[MAX_SAVED_STATES], *state = &machine->state;
    int saved_count = 0;
    while (in.at < in.end && machine->location <= machine->wanted) {
        uint64_t code = take_fixed(&in, 1), operand = code & 0x3f;
        switch (code & 0xc0 ?: code) {
        case ADVANCE_LOC1:
        case ADVANCE_LOC2:
        case ADVANCE_LOC4:
            operand = take_fixed(&in, 1 << (code - ADVANCE_LOC1));
            __attribute__((fallthrough));
        case ADVANCE_LOC:
            machine->location += operand * machine->code_factor;
            break;
        case OFFSET_EXTENDED:
            operand = take_leb(&in, false);
            __attribute__((fallthrough));
        case OFFSET:
            set_saved(machine, operand, (int64_t)(take_leb(&in, false) * machine->data_factor));
            break;
        case RESTORE_EXTENDED:
            operand = take_leb(&in, false);
            __attribute__((fallthrough));
        case RESTORE:
            restore_saved(machine, operand);
            break;
        case UNDEFINED:
            state->is_root |= take_leb(&in, false) == machine->return_register;
            break;
        case REMEMBER_STATE:
            if (saved_count == MAX_SAVED_STATES)
                return false;
            saved[saved_count++] = *state;
            break;
        case RESTORE_STATE:
            if (!saved_count)
                return false;
            *state = saved[--saved_count];
            break;
        case DEF_CFA:
            state->cfa_register = take_leb(&in, false);
            __attribute__((fallthrough));
        case DEF_CFA_OFFSET:
            state->cfa_offset = take_leb(&in, false);
            break;
        case DEF_CFA_REGISTER:
            state->cfa_register = take_leb(&in, false);
            break;
        case GNU_ARGS_SIZE:
            take_leb(&in, false);
            break;
        case NOP:
        case NEGATE_RA_STATE:
            break;
        default:
            return false;
        }
    }
    return true;
}

/* False unless its FDEs have relative addresses of four bytes, and are of no signal's frame. */
static bool read_augmentation(const char *letters, Reader data)
{
    bool is_usual = false;
    for (; *letters; letters++) {
        uint64_t encoding = take_fixed(&data, 1), format = encoding & POINTER_FORMAT;
        if (*letters == 'R')
            is_usual = encoding == POINTER_RELATIVE_SDATA4;
        else if (*letters == 'P' && (format == POINTER_SDATA4 || format == POINTER_UDATA4))
            take_fixed(&data, 4);
        else if (*letters != 'L')
            return false;
    }
    return is_usual;
}

static Reader take_block(Reader *in)
{
    uint64_t length = take_leb(in, false);
    const uint8_t *start = in->at;
    in->at += length < (uint64_t)(in->end - start) ? length : (uint64_t)(in->end - start);
    return (Reader){start, in->at};
}

static bool read_cie(Machine *machine, Reader in)
{
    if (take_fixed(&in, 4) != 0 || take_fixed(&in, 1) != 1 || take_fixed(&in, 1) != 'z')
        return false;
    const char *letters = (const char *)in.at;
    while (take_fixed(&in, 1))
        ;
    machine->code_factor = take_leb(&in, false);
    machine->data_factor = (int64_t)take_leb(&in, true);
    machine->return_register = take_fixed(&in, 1);
    Reader data = take_block(&in);
    bool is_read = read_augmentation(letters, data) && run(machine, in);
    machine->initial = machine->state;
    return is_read;
}

/* The FDE of the last function that starts at or before `address`, or NULL. */
static const uint8_t *find_fde(const uint8_t *header, uintptr_t address)
{
    const struct {
        uint8_t version, frame_encoding, count_encoding, entry_encoding;
        int32_t frame;
        uint32_t count;
        struct {
            int32_t start, fde;
        } entries[];
    } *table = (const void *)header;
    if (table->version != 1 || table->frame_encoding != POINTER_RELATIVE_SDATA4 ||
        table->count_encoding != POINTER_UDATA4 || table->entry_encoding != POINTER_IN_TABLE)
        return NULL;
    uint32_t low = 0, high = table->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if ((uintptr_t)header + table->entries[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? header + table->entries[low - 1].fde : NULL;
}

static bool fits(uint64_t bytes)
{
    return bytes % 8 == 0 && bytes <= MAX_WALKED_FRAME_BYTES;
}

static FrameRule rule_of(const State *state)
{
    if (state->is_root)
        return (FrameRule){FRAME_ROOT};
    bool is_usual = (state->cfa_register == REGISTER_SP || state->cfa_register == REGISTER_FP) &&
                    fits(state->cfa_offset) && state->return_offset &&
                    fits(-(uint64_t)state->return_offset) && fits(-(uint64_t)state->fp_offset);
    if (!is_usual)
        return (FrameRule){FRAME_UNKNOWN};
    return (FrameRule){state->cfa_register == REGISTER_SP ? FRAME_FROM_SP : FRAME_FROM_FP,
                       state->cfa_offset / 8, -state->return_offset / 8, -state->fp_offset / 8};
}

FrameRule frame_rule_find(const uint8_t *table, uintptr_t return_address)
{
    const FrameRule unknown = {FRAME_UNKNOWN};
    const uint8_t *fde = find_fde(table, return_address);
    if (!fde)
        return unknown;
    Reader in = entry_at(fde);
    const uint8_t *cie = in.at;
    cie -= take_fixed(&in, 4);
    uintptr_t start = (uintptr_t)in.at;
    start += (int32_t)take_fixed(&in, 4);
    uint32_t length = take_fixed(&in, 4);
    /* No call returns to a function's first instruction, but a coroutine's root does. */
    if (return_address - 1 - start >= length)
        return unknown;
    Machine machine;
    machine.state = machine.initial = (State){0};
    machine.location = start;
    machine.wanted = return_address - 1;
    take_block(&in);
    return read_cie(&machine, entry_at(cie)) && run(&machine, in) ? rule_of(&machine.state)
                                                                  : unknown;
}

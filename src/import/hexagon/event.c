#include "import/hexagon/event.h"

static const char *const flow_types[] = {"ENDLOOP0", "ENDLOOP1", "JUMPR_R31", "JUMPR",
                                         "JUMP",     "JUMPNEW",  NULL};
static const char *const hardware_states[] = {"OFF", "RUN", "DEBUG", "WAIT", NULL};
static const char *const no_or_yes[] = {"N", "Y", NULL};

/* clang-format off */
#define DECIMAL(name) {#name, FIELD_DECIMAL}
#define ADDRESS(name) {#name, FIELD_ADDRESS}
#define WIDE(name) {#name, FIELD_WIDE}
#define TEXT(name) {#name, FIELD_TEXT}
#define STATE(name) {#name, FIELD_CHOICE, hardware_states, .is_optional = TRUE}
#define TYPE(tag, ...) [TAG_##tag] = {#tag, {__VA_ARGS__}}
#define ACCESS ADDRESS(PC), ADDRESS(VA), WIDE(PA)
#define CACHE_ACCESS ACCESS, DECIMAL(WAY)
#define DATA_ACCESS \
    ACCESS, DECIMAL(NB), {"DP", FIELD_CHOICE, no_or_yes}, {"D", FIELD_WIDE, .is_optional = TRUE}

const EventType hexagon_event_types[TAG_KNOWN_COUNT] = {
    TYPE(DC_MISS_R, CACHE_ACCESS),
    TYPE(DC_MISS_W, CACHE_ACCESS),
    TYPE(DC_HIT_R, CACHE_ACCESS),
    TYPE(DC_HIT_W, CACHE_ACCESS),
    TYPE(ITLB_WRITE, ADDRESS(VA), DECIMAL(IDX)),
    TYPE(ITLB_MISS, ADDRESS(VA)),
    TYPE(DTLB_WRITE, ADDRESS(VA), DECIMAL(IDX)),
    TYPE(DTLB_MISS, ADDRESS(VA)),
    TYPE(INTA, DECIMAL(INT)),
    TYPE(INTT, DECIMAL(INT), ADDRESS(ELR), ADDRESS(DPC)),
    TYPE(RTE, ADDRESS(PC), ADDRESS(DPC)),
    TYPE(CALL, ADDRESS(PC), ADDRESS(DPC)),
    TYPE(SWTS, ADDRESS(ASID), ADDRESS(SWT), TEXT(NAME)),
    TYPE(TRAP, DECIMAL(TRAP), ADDRESS(ELR), ADDRESS(DPC)),
    TYPE(COF, ADDRESS(PC), ADDRESS(DPC), {"TYPE", FIELD_CHOICE, flow_types}),
    TYPE(HTSC, STATE(T0), STATE(T1), STATE(T2), STATE(T3), STATE(T4), STATE(T5)),
    TYPE(STAL, ADDRESS(PC), TEXT(TYPE)),
    TYPE(L2_HIT_R, CACHE_ACCESS),
    TYPE(L2_HIT_W, CACHE_ACCESS),
    TYPE(L2_HIT_F, CACHE_ACCESS),
    TYPE(L2_MISS_R, CACHE_ACCESS),
    TYPE(L2_MISS_W, CACHE_ACCESS),
    TYPE(L2_MISS_F, CACHE_ACCESS),
    TYPE(SWTC, ADDRESS(SWT), ADDRESS(SA)),
    TYPE(SWTD, ADDRESS(SWT)),
    TYPE(STSZ, ADDRESS(SWT), ADDRESS(SZ)),
    TYPE(SP, ADDRESS(SP)),
    TYPE(MEMF, ACCESS, DECIMAL(NB)),
    TYPE(MEMR, DATA_ACCESS),
    TYPE(MEMW, DATA_ACCESS),
    TYPE(PCTR, ADDRESS(PCVA), WIDE(PCPA), TEXT(INSTR)),
    /* The guide spells it PCCRM, which looks like a slip. */
    TYPE(PCTRM, ADDRESS(PC)),
    TYPE(PCCRM, ADDRESS(PC)),
    TYPE(DLLD, DECIMAL(ID), TEXT(NAME), TEXT(FSYMS), TEXT(DSYMS)),
};
/* clang-format on */

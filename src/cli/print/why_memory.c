#include "cli/print/why_memory.h"

#include "cli/print/prose.h"
#include "cli/print/why_words.h"

static void print_growth(const Waits *waits, const Growth *growth)
{
    if (!growth->process)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    describe_process(text, waits, growth->process);
    if (has_grown(growth))
        add_words(text, " grew from %b to %b in the last %t.", growth->from, growth->to,
                  growth->during.end - growth->during.start);
    else
        add_words(text, " had %b when it was last read.", growth->to);
    if (growth->holder)
        add_words(text, " %s held the most of its heap, %b.", growth->holder, growth->held);
    else if (growth->function)
        add_words(text, " Its page faults then were mostly in %s.", growth->function);
    print_paragraph(" ", text->str);
}

void print_out_of_memory(const Explanation *why)
{
    const OutOfMemory *found = &why->out_of_memory;
    const OomKill *kill = found->kill;
    if (!kill && !found->at_limit)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    if (kill) {
        describe_process(g_string_assign(text, "The OOM killer ended "), why->waits, kill->process);
        add_words(text, " after %t", kill->time);
        if (kill->limit)
            add_words(text, ", in a cgroup with a limit of %b", kill->limit);
        add_words(text, kill->is_inferred ? " (inferred)." : ".");
        if (found->kill_count > 1)
            add_words(text, " It ended %n processes in all.", found->kill_count);
    } else {
        add_words(text,
                  "The recording was cut off when its cgroup had used %b "
                  "of its limit of %b.",
                  found->at_limit->used, found->at_limit->limit);
    }
    print_heading(kill ? "\nOut of memory:" : "\nOut of memory, probably:");
    print_paragraph(" ", text->str);
    print_growth(why->waits, &found->victim);
    print_growth(why->waits, &found->other);
    print_paragraph(" ", report_has_rows(why->waits->report, "WEFT_HEAP_CHANGES")
                             ? "For all that was held: weft stats -r heap_sum"
                             : "To see which functions hold the memory, add -t +heap.");
}

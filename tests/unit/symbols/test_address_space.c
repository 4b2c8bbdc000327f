#include "symbols/address_space.h"
#include "unit/unit.h"

enum {
    ADDRESSES = 64,
};

/* The plain version: what each single address maps to. */
typedef struct {
    gboolean mapped[ADDRESSES];
    Module *module[ADDRESSES];
    guint64 offset[ADDRESSES];
} Model;

static void assert_same(const AddressSpace *space, const Model *model)
{
    for (guint64 address = 0; address < ADDRESSES; address++) {
        const Mapping *found = address_space_find(space, address);
        assert_int_equal(found != NULL, model->mapped[address]);
        if (found)
            assert_ptr_equal(found->module, model->module[address]);
        if (found && found->module)
            assert_int_equal(address - found->start + found->offset, model->offset[address]);
    }
}

TEST(later_mappings_replace_earlier_ones_and_leave_snapshots_alone)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autoptr(Module) first = module_new_file("first", NULL, -1);
    g_autoptr(Module) second = module_new_file("second", NULL, -1);
    Module *modules[] = {NULL, first, second};
    g_autoptr(AddressSpace) space = address_space_new(1, NULL);
    Model model = {0};
    for (int step = 0; step < 3000; step++) {
        g_autoptr(AddressSpace) snapshot = step % 2 ? address_space_ref(space) : NULL;
        Model before = model;
        guint64 start = g_rand_int_range(random, 0, ADDRESSES - 12);
        Mapping mapping = {start, start + g_rand_int_range(random, 0, 12),
                           start + g_rand_int_range(random, 0, 2), modules[step % 3]};
        address_space_map(&space, &mapping);
        for (guint64 address = start; address < mapping.end; address++) {
            model.mapped[address] = TRUE;
            model.module[address] = mapping.module;
            model.offset[address] = address - start + mapping.offset;
        }
        assert_same(space, &model);
        if (snapshot)
            assert_same(snapshot, &before);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(later_mappings_replace_earlier_ones_and_leave_snapshots_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

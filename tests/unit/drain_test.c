#include <unistd.h>

#include "probe/drain.h"
#include "probe/starvation.h"
#include "unit.h"

enum {
	MORE_THAN_THE_QUEUE_BYTES = 17 << 20,
	PATIENCE_MS = 60000,
};

static atomic_int checks_without_a_batch;
static atomic_int rounds;

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are the linker's. */
typeof(starvation_guard_check) __real_starvation_guard_check, __wrap_starvation_guard_check;

void __wrap_starvation_guard_check(struct starvation_guard *guard, bool adds_batch)
{
	checks_without_a_batch += !adds_batch;
	__real_starvation_guard_check(guard, adds_batch);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void fill_the_queue(struct drain_source *source, struct buffer *items, uint64_t now)
{
	(void)source;
	if (!rounds++)
		item_append(items, ITEM_NOTE, now, NULL, MORE_THAN_THE_QUEUE_BYTES);
}

/* That is when a starved taker most needs its priority raised. */
TEST(a_drain_whose_queue_is_full_leaves_the_rings_but_still_checks_for_starvation)
{
	struct drain_source source = { .collect = fill_the_queue };
	struct error err;
	struct drain *drain = drain_new(&err);

	drain_add_source(drain, &source);
	assert_int_equal(drain_start(drain, &err), 0);
	for (int ms = 0; ms < PATIENCE_MS && checks_without_a_batch < 2 && rounds < 2; ms++)
		usleep(1000);
	assert_true(checks_without_a_batch >= 2);
	assert_int_equal(rounds, 1);
	drain_stop(drain);
	drain_free(drain);
}

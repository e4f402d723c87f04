/* Built with -finstrument-functions. */
#include "scenario.h"

namespace shapes
{
template <typename Number> struct Box {
	APART static Number area(Number side)
	{
		BPFPROF_ZONE("shapes", "measure");

		if (side < 0)
			throw side;
		return side * side;
	}
};
} // namespace shapes

static volatile int sink;

APART static void afterwards()
{
	sink = 0;
}

APART static void passes_through(int side)
{
	sink = shapes::Box<int>::area(side);
}

static void exceptions()
{
	for (int round = 0; round < 2; round++) {
		try {
			passes_through(-1 - sink);
		} catch (int) {
			afterwards();
		}
	}
}

/* A program's own guard, which is traced like all its code. */
struct Guard {
	bpfprof_zone zone;

	APART Guard() : zone(bpfprof_zone_begin(nullptr, "guarded"))
	{
	}
	APART ~Guard()
	{
		CHECK(!bpfprof_zone_end(zone));
	}
};

static void own_guard()
{
	{
		Guard guard;

		afterwards();
	}
	afterwards();
}

static void attached_member()
{
	struct Instance {
		bpfprof_scoped_attachment attachment;
	};
	Instance *first = new Instance;
	Instance *second = new Instance;

	delete first;
	CHECK(bpfprof_attachment_count() == 1 && bpfprof_active());
	delete second;
	CHECK(!bpfprof_attachment_count() && !bpfprof_active());
}

APART void oddly_named() __asm__("_ZZN3app3runIJicEEEDTsZT_EDpRT_ENKUlvS1_E_clEv");

APART void oddly_named()
{
	afterwards();
}

static void fatal_name()
{
	oddly_named();
}

struct Static {
	APART ~Static()
	{
		afterwards();
	}
};

/* Runs after the library's destructor, as that has the same priority and is linked later. */
__attribute__((destructor(101))) static void last_of_all()
{
	BPFPROF_ZONE(nullptr, "too late");

	bpfprof_instant(nullptr, "too late");
	afterwards();
}

static void static_destruction()
{
	static Static object;
}

UNTRACED int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(exceptions), SCENARIO(own_guard),          SCENARIO(attached_member),
		SCENARIO(fatal_name), SCENARIO(static_destruction),
	};

	return argc > 1 ? RUN_SCENARIO(scenarios, argv) : 2;
}

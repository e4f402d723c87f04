/* Calls whose variables have known values, for scripts that read them through DWARF. */
#include <stdbool.h>
#include <stddef.h>

/* Neither the function nor its callers may assume anything about the other. */
#ifdef __clang__
#define OPAQUE __attribute__((noinline, weak))
#else
#define OPAQUE __attribute__((noipa))
#endif

struct node {
	int id;
	int low : 3;
	unsigned high : 11;
	enum {
		BELOW = -1,
		ABOVE
	} kind;
	union {
		char byte;
		long word;
	};
	short grid[2][3];
	const char *name;
	struct node *next;
};

struct pair {
	int a;
	long b;
};

struct wide {
	long words[3];
};

unsigned scalars(signed char c, short s, int i, unsigned u, long l, bool flag, int seventh,
		 short eighth, long ninth);
void follow(struct node *n, void *raw);
struct wide by_value(struct pair p, double ratio, int after, struct wide w, long last);
void use(long value);
void escape(long *values);
long sum(int count);

static volatile long sink;
int calls;
long table[] = { 10, 20, 30 };

OPAQUE void use(long value)
{
	sink = value;
}

OPAQUE void escape(long *values)
{
	sink = (*values)++;
}

OPAQUE unsigned scalars(signed char c, short s, int i, unsigned u, long l, bool flag, int seventh,
			short eighth, long ninth)
{
	calls++;
	use(c + s + i + l + flag + seventh + eighth + ninth);
	use(l * c * s - i - flag - ninth * seventh - eighth);
	return u;
}

OPAQUE void follow(struct node *n, void *raw)
{
	sink = n->id + (raw != NULL);
}

OPAQUE struct wide by_value(struct pair p, double ratio, int after, struct wide w, long last)
{
	w.words[0] = p.a + p.b + (long)ratio + after + last;
	return w;
}

static inline __attribute__((always_inline)) void folded(long amount)
{
	use(amount);
	use(amount + 1);
}

OPAQUE long sum(int count)
{
	static long unused_by_others;
	long kept[2] = { 41, 42 };
	long total = 0;

	folded(count + 2);
	folded(count + 3);
	escape(kept);
	escape(&unused_by_others);
	for (long index = 0; index < count; index++) {
		use(total + index); /* A test counts the lines from the heading to this. */
		total += table[index];
	}
	return total + kept[1];
}

int main(void)
{
	struct node second = { .id = 2 };
	struct node first = { 1,       -2,     1000, BELOW, { 'x' }, { { 1, 2, 3 }, { 4, 5, 6 } },
			      "first", &second };

	/* A handler cannot read a page that the program has not touched. */
	use(*(const volatile char *)first.name + *(volatile long *)table);
	scalars(-3, -300, -70000, 3000000000U, -5000000000L, true, 7, -8, 9);
	follow(&first, &first);
	by_value((struct pair){ -11, 12 }, 0.5, 13, (struct wide){ { 14, 15, 16 } }, 17);
	return sum(3) != 102;
}

/* The C side of cgo.go. */
void backInGo(int depth);
void c_outer(int depth);
void c_nothing(void);

static volatile long sink;

static __attribute__((noinline)) void c_leaf(void)
{
	for (int index = 0; index < 100000; index++)
		sink += index;
}

void c_outer(int depth)
{
	if (depth)
		backInGo(depth);
	else
		c_leaf();
	sink++;
}

void c_nothing(void)
{
}

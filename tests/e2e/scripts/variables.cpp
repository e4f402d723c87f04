// What C++ adds to variables.c: bases, references, and arguments that the source does not show.
#ifdef __clang__
#define OPAQUE __attribute__((noinline, weak))
#else
#define OPAQUE __attribute__((noipa))
#endif

namespace shop
{
volatile long sink;
int opened = 5;

struct Item {
	long price;
};
struct View {
	const char *text;
	unsigned long size;
};
struct Named {
	int id = 7;
};
struct Tagged {
	short tag = 8;
};
struct Held {
	long count;
	~Held();
};

class Cart : public Named, public Tagged
{
	long items = 2;

      public:
	virtual void add(const Item &item, View view, int times);
};

OPAQUE Held::~Held()
{
	sink = count;
}

OPAQUE void Cart::add(const Item &item, View view, int times)
{
	sink = item.price * times + *view.text;
	items += view.size;
}

OPAQUE Held wrap(Held held, int extra)
{
	sink = extra;
	return Held{ held.count + extra };
}
} // namespace shop

int main()
{
	char text[] = "tea";
	shop::Cart cart;

	shop::sink = shop::opened;
	cart.add(shop::Item{ 250 }, shop::View{ text, 3 }, 6);
	return shop::wrap(shop::Held{ 4 }, 9).count != 13;
}

/* templates MS: spins in the standard library's templates, a lambda and file-local classes. */
#include <algorithm>
#include <map>

#include "work.h"

namespace
{

struct Generator {
	uint64_t state = 1;

	uint64_t next()
	{
		state = state * 6364136223846793005 + 1442695040888963407;
		return (state >> 20) % (state >> 50 | 1);
	}
};

struct ByRemainder {
	bool operator()(uint64_t left, uint64_t right) const
	{
		return left % 97 < right % 97;
	}
};

} // namespace

FRAME uint64_t one_round(uint64_t seed)
{
	Generator generator{ seed };
	std::map<uint64_t, int> counts;
	uint64_t values[2000];

	std::generate(values, std::end(values), [&] { return generator.next(); });
	std::sort(values, std::end(values), ByRemainder());
	for (uint64_t value : values)
		counts[value % 500]++;
	return seed + counts.size();
}

int main(int, char **argv)
{
	uint64_t seed = 1;

	for (long end = cpu_ms() + number(argv[1]); cpu_ms() < end;)
		seed = one_round(seed);
	return !seed;
}

/* Seconds of work for a C++ compiler. */
#include <regex>

bool matches(const char *text)
{
	return std::regex_match(text, std::regex("a+"));
}

#include "base/secret_names.h"

#include "base/text.h"

/* These match one word of a name, in lower case. */
#define SECRET_WORDS                                                                              \
	"*passw* *passphrase* *passcode* *secret* *credential* *authorization* *cookie* "         \
	"*pass *pwd *pw *key *keys *token *tokens *auth bearer creds signature sig jwt otp totp " \
	"pat pin psk salt session sessionid passin passout dsn webhook"
#define LOOKALIKE_WORDS "bypass compass monkey hotkey"
/* Flags, limits, and names of where secrets are stored. */
#define HARMLESS_NAMES "--no-pass --no-password --ask-pass --ask-password *max*tokens -pass-through"
#define HARMLESS_LAST_WORDS "file dir path stdin fd"

enum {
	WORD_BYTES = 32,
};

/* Unlike isupper(), these ignore the locale of libbpfprof's host. */
static bool is_upper(char letter)
{
	return letter >= 'A' && letter <= 'Z';
}

static bool is_lower(char letter)
{
	return letter >= 'a' && letter <= 'z';
}

/* A word is a run of letters, split at camelCase boundaries. A long one keeps only its end. */
static const char *take_word(const char *start, const char *limit, char word[WORD_BYTES])
{
	const char *end = start + 1;

	while (end < limit && (is_lower(*end) || (is_upper(*end) && is_upper(end[-1]))))
		end++;
	for (start = end - MIN(end - start, WORD_BYTES - 1); start < end; start++)
		*word++ = (char)(is_upper(*start) ? *start - 'A' + 'a' : *start);
	*word = '\0';
	return end;
}

bool secret_is_named(const char *name, size_t length)
{
	char word[WORD_BYTES] = "";
	bool is_secret = false;

	for (const char *next = name; next < name + length;) {
		if (!is_lower(*next) && !is_upper(*next)) {
			next++;
			continue;
		}
		next = take_word(next, name + length, word);
		is_secret |=
			text_is_among(word, SECRET_WORDS) && !text_is_among(word, LOOKALIKE_WORDS);
	}
	if (!is_secret || text_is_among(word, HARMLESS_LAST_WORDS))
		return false;
	if (length >= sizeof(word))
		return true;
	*(char *)mempcpy(word, name, length) = '\0';
	return !text_is_among(word, HARMLESS_NAMES);
}

const char *secret_find_value(const char *text, const char *separators)
{
	while (*text) {
		size_t length = strspn(text, SECRET_NAME_CHARACTERS);
		/* As in "password": "x", and user[password] = x. */
		const char *after = text + length + strspn(text + length, "\"'\\] ");

		if (length && *after && strchr(separators, *after) &&
		    !text_starts_with(after, "::") && secret_is_named(text, length))
			return after + 1 + strspn(after + 1, " ");
		text = after > text ? after : text + 1;
	}
	return NULL;
}

/* A thread name is too short to judge an option's or a URL's value, so mask them all. */
void secret_mask_thread_name(char *name, size_t capacity)
{
	const char *value = strchr(name, '=') ? secret_find_value(name, "=") : NULL;
	size_t kept = value ? (size_t)(value - name) : strlen(name);

	for (size_t at = 0; at < kept; at++) {
		if (text_starts_with(name + at, "://"))
			kept = MIN(kept, at + strlen("://"));
		if (text_starts_with(name + at, " -") &&
		    (name[at + 2] == '-' || is_lower(name[at + 2]) || is_upper(name[at + 2])))
			kept = at + 1;
	}
	if (!name[kept])
		return;
	memset(name + kept, 0, capacity - kept);
	memset(name + kept, *SECRET_MASK, MIN(strlen(SECRET_MASK), capacity - kept - 1));
}

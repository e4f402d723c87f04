#include "analysis/label_filter.h"

#include <errno.h>

#include "base/text.h"

enum {
	LISTED_LABELS = 12,
};

static size_t key_length(const char *term)
{
	return strcspn(term, "=");
}

static bool has_key(const struct label *label, const char *term)
{
	return !strncmp(label->key, term, key_length(term)) && !label->key[key_length(term)];
}

static bool has_term(const struct catalog *catalog, uint32_t set, const char *term)
{
	catalog_for_each_label(label, catalog, set) {
		if (has_key(&label, term) && !strcmp(label.value, term + key_length(term) + 1))
			return true;
	}
	return false;
}

static bool has_term_or_alternative(const struct catalog *catalog, uint32_t set,
				    const struct label_terms *terms, const char *term)
{
	vector_for_each(other, terms) {
		if (!strncmp(*other, term, key_length(term) + 1) && has_term(catalog, set, *other))
			return true;
	}
	return false;
}

/* The term's key's labels if it has any, and otherwise all. */
static void list_labels(const struct catalog *catalog, const char *term, struct error *err)
{
	struct interner listed = { 0 };

	for (int any_key = 0; any_key <= 1 && !listed.strings.count; any_key++) {
		for (uint32_t set = 1; set <= catalog->label_sets.strings.count; set++) {
			catalog_for_each_label(label, catalog, set) {
				AUTO_FREE char *text = must_format("%s=%s", label.key, label.value);

				if ((any_key || has_key(&label, term)) &&
				    listed.strings.count <= LISTED_LABELS)
					interner_add_text(&listed, text);
			}
		}
	}
	error_append(err, listed.strings.count ? "\n  its labels:" : "\n  it has no labels");
	for (uint32_t number = 1; number <= listed.strings.count; number++) {
		AUTO_FREE char *shown = text_printable(interner_bytes(&listed, number));

		error_append(err, "\n    %.70s", number > LISTED_LABELS ? "and more" : shown);
	}
	interner_free(&listed);
}

bool *label_sets_matching(const struct catalog *catalog, const struct label_terms *terms,
			  struct error *err)
{
	size_t count = catalog->label_sets.strings.count + 1;
	bool *passing = must_calloc(count, sizeof(*passing));

	memset(passing, true, count);
	vector_for_each(term, terms) {
		bool is_found = false;

		for (uint32_t set = 0; set < count; set++) {
			is_found |= has_term(catalog, set, *term);
			passing[set] &= has_term_or_alternative(catalog, set, terms, *term);
		}
		if (!is_found) {
			AUTO_FREE char *shown = text_printable(*term);

			error_set(err, ENOENT, "nothing in the capture has the label %s", shown);
			list_labels(catalog, *term, err);
			free(passing);
			return NULL;
		}
	}
	return passing;
}

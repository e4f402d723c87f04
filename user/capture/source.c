#include "capture/source.h"

void source_free(struct source *source)
{
	vector_free(&source->levels);
	interner_free(&source->texts);
}

static void keep_text(struct source *source, const char **text)
{
	*text = interner_keep_text(&source->texts, *text);
}

void source_keep_texts(struct source *source)
{
	vector_for_each(level, &source->levels) {
		keep_text(source, &level->function);
		keep_text(source, &level->file);
	}
	if (source->symbol.size)
		keep_text(source, &source->symbol.name);
}

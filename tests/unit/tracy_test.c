#include "tracy/stream.h"
#include "unit.h"

static void add_record(struct tracy_stream *stream, enum event_type type, uint32_t id, uint32_t tid,
		       char initial)
{
	struct backlog_record record = { .type = type, .thread_id = id, .tid = tid, .pid = 1 };

	record.thread_name[0] = initial;
	stream_add(stream, slice_of(&record, sizeof(record)), (struct event_count){ 0 });
}

TEST(tracy_sees_a_reused_tid_as_another_thread)
{
	struct wire wire = { .protocol = TRACY_PROTOCOL_0_13 };
	struct tracy_stream stream = { .wire = &wire };

	add_record(&stream, EVENT_BEGIN, 1, 7, 'a');
	/* The next file of a rotation numbers the same thread anew. */
	add_record(&stream, EVENT_END, 2, 7, 'b');
	add_record(&stream, EVENT_BEGIN, 3, 7, 'c');
	assert_string_equal(stream_thread_name(&stream, 7), "b");
	assert_string_equal(stream_thread_name(&stream, 7 + 4194304), "c");
	stream_free(&stream);
	wire_free(&wire);
}

TEST(threads_beyond_tracys_limit_are_counted)
{
	struct wire wire = { .protocol = TRACY_PROTOCOL_0_14 };
	struct tracy_stream stream = { .wire = &wire };

	for (uint32_t id = 1; id <= 65003; id++)
		add_record(&stream, EVENT_BEGIN, id, id, 'a');
	assert_int_equal(stream.refused, 3);
	stream_free(&stream);
	wire_free(&wire);
}

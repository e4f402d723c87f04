#include "analysis/contention.h"

#include "analysis/span.h"
#include "capture/labels.h"

enum {
	KEPT_HANDOVERS = 4096,
	LONGEST_CHAIN = 512,
	/* Fewer could be chance. */
	LEAST_HANDOVERS = 4,
	/* Of each thread. */
	KEPT_WAITS = 4,
	KEPT_VISITS = 8,
	/* The user frames that can tell what a wait is. */
	TELLING_FRAMES = 8,
	/* Past this, a restart drops the places too. */
	MOST_KEPT_PLACES = 65536,
};

enum resource_role {
	ROLE_NONE = 1,
	ROLE_SOCKET,
	/* A signalfd, which processes without shared futexes wake one another by. */
	ROLE_LATCH,
	ROLE_LOCK,
};

struct place {
	uint64_t ns;
	/* The part for which a holder was found. */
	uint64_t held_ns;
	uint64_t held_count;
	bool takes_lock;
	/* Idle threads share a condition variable too, so its futex proves nothing. */
	bool is_condition;
	bool is_barrier;
	bool is_epoll;
	/* Threads that wait here have woken one another. */
	bool is_mutual;
};

struct past_wait {
	uint64_t start;
	uint64_t end;
	uint32_t stack;
	uint32_t place;
};

/* A thread's last wait at a place. */
struct visit {
	uint32_t place;
	uint32_t resource;
	/* Waits that only timed out and began again count as one. */
	uint64_t start;
	uint64_t end;
	/* The one that ended it, counted from 1; 0 for none. */
	uint64_t handover;
	bool has_woken_another;
};

struct contender {
	struct past_wait waits[KEPT_WAITS];
	size_t wait_count;
	bool last_timed_out;
	struct visit visits[KEPT_VISITS];
	uint32_t sampled_stack;
	uint64_t sampled_at;
	/* Where it last waited for a socket; UINT32_MAX if that was in no poll. */
	uint32_t client_place;
};

struct handover {
	uint32_t holder;
	/* What it did while it was waited for. */
	uint32_t stack;
	bool was_blocked;
	/* It behaved as a fellow user of a lock does. */
	bool is_peer;
	/* And it has waited on the same futex, or else for a client too. */
	bool is_certain;
	/* When its own wait ended, and by which handover; both 0 if it had none. */
	uint64_t acquired;
	uint64_t previous;
};

static void note_tid(struct contention *contention, const struct thread *thread)
{
	if (contention->catalog->has_interpreted_frames)
		hash_map_set(&contention->ids_by_tid, thread->tid, thread->id);
}

/* These functions wait for nothing else, so they settle it for a wait that has no peer or no end.
 */
static bool takes_lock(const char *function)
{
	static const char *const parts[] = {
		"pthread_mutex_lock",
		"pthread_mutex_timedlock",
		"pthread_mutex_clocklock",
		"pthread_rwlock_",
		"lll_lock_wait",
		"locks_lock_inode_wait",
		"fcntl_setlk",
		"futex_lock_pi",
		"lock_contended",
		"read_contended",
		"write_contended",
		"ObjectMonitor::enter",
		"LWLockAcquire",
		"omp_set_lock",
		"lock_slow",
		"LockSlow",
	};

	for (size_t index = 0; index < ARRAY_LENGTH(parts); index++) {
		if (strstr(function, parts[index]))
			return true;
	}
	return false;
}

static struct place describe_place(const struct catalog *catalog, uint32_t stack)
{
	struct place place = { 0 };

	for (int depth = 0; depth < TELLING_FRAMES && !stack_is_empty(stack);
	     stack = stack_caller(catalog, stack)) {
		const struct frame *frame = stack_leaf(catalog, stack);
		const char *name = frame_name(catalog, frame);

		/* A recorder has no inlined frames yet, and must come to the same verdict. */
		if (frame->inlined)
			continue;
		depth += !frame_is_kernel(frame);
		place.takes_lock |= takes_lock(name);
		place.is_condition |= strstr(name, "pthread_cond_") || strstr(name, "Condvar");
		place.is_barrier |= strcasestr(name, "barrier") != NULL;
		place.is_epoll |= strstr(name, "ep_poll") || strcasestr(name, "epoll");
	}
	return place;
}

static uint64_t hash_of_place(const struct catalog *catalog, enum wait_kind kind, uint32_t stack)
{
	uint64_t hash = kind;

	for (stack = stack_user_part(catalog, stack); !stack_is_empty(stack);
	     stack = stack_caller(catalog, stack)) {
		const struct frame *frame = stack_leaf(catalog, stack);
		const struct module_id *module = &catalog->modules.items[frame->module].id;

		if (!frame->inlined)
			hash = hash_bytes(module->bytes, module->length, hash * 31 + frame->offset);
	}
	return hash;
}

/* A cut stack may have lost what tells a lock from a pool, so its thread's name stands in, without
 * the numbers. */
static uint32_t hash_of_role(const struct catalog *catalog, const struct event *event)
{
	const char *name = event->thread->name;

	if (stack_cut(catalog, event->stack) == CUT_NONE)
		return 0;
	return hash_bytes(name, strcspn(name, "0123456789"), 0);
}

uint32_t contention_place(struct contention *contention, enum wait_kind kind,
			  const struct event *event)
{
	uint32_t stack = event->stack;
	uint64_t number;
	uint32_t role;

	note_tid(contention, event->thread);
	if ((kind != WAIT_LOCK && kind != WAIT_POLL) || stack_is_empty(stack))
		return 0;
	role = hash_of_role(contention->catalog, event);
	number = hash_map_get(&contention->places_by_stack, pair_key(role, stack));
	if (number || contention->places.count == (1 << PLACE_BITS) - 1)
		return number;
	number = hash_map_number(&contention->places_by_hash,
				 hash_of_place(contention->catalog, kind, stack) + role);
	if (number > contention->places.count)
		vector_push(&contention->places, describe_place(contention->catalog, stack));
	hash_map_set(&contention->places_by_stack, pair_key(role, stack), number);
	return number;
}

/* A wait may be older than the places. */
static struct place *place_of(const struct contention *contention, uint32_t number)
{
	return number && number <= contention->places.count ? &contention->places.items[number - 1]
							    : NULL;
}

static enum resource_role role_of(struct contention *contention, uint32_t number)
{
	enum resource_role role = hash_map_get(&contention->resource_roles, number);
	struct resource resource;

	if (role || number > contention->catalog->label_sets.strings.count)
		return role ? role : ROLE_NONE;
	resource = catalog_resource(contention->catalog, number);
	if (!strcmp(resource.kind, KIND_TCP) || !strcmp(resource.kind, KIND_UNIX))
		role = ROLE_SOCKET;
	else if (!strcmp(resource.name, "[signalfd]"))
		role = ROLE_LATCH;
	else
		role = strcmp(resource.kind, KIND_GIL) ? ROLE_NONE : ROLE_LOCK;
	hash_map_set(&contention->resource_roles, number, role);
	return role;
}

static struct contender *contender_of(struct contention *contention, uint32_t id)
{
	struct contender *thread = hash_map_get_pointer(&contention->threads, id);

	if (!thread) {
		thread = must_calloc(1, sizeof(*thread));
		hash_map_set_pointer(&contention->threads, id, thread);
	}
	return thread;
}

void contention_add_sample(struct contention *contention, const struct event *event)
{
	struct contender *thread =
		contention->places.count ? contender_of(contention, event->thread->id) : NULL;

	note_tid(contention, event->thread);
	if (thread) {
		thread->sampled_stack = event->stack;
		thread->sampled_at = event->time;
	}
}

/* Its last wait on that futex, or else at that place; NULL if it has had neither. */
static struct visit *find_visit(struct contender *thread, uint32_t place, uint32_t resource)
{
	struct visit *best = NULL;

	for (struct visit *visit = thread->visits; visit < thread->visits + KEPT_VISITS; visit++) {
		if (resource && visit->resource == resource && (!best || visit->end > best->end))
			best = visit;
	}
	for (struct visit *visit = thread->visits; !best && visit < thread->visits + KEPT_VISITS;
	     visit++)
		best = visit->place == place ? visit : NULL;
	return best;
}

static struct visit *visit_to_replace(struct contender *thread, uint32_t place)
{
	struct visit *oldest = thread->visits;

	for (struct visit *visit = thread->visits; visit < thread->visits + KEPT_VISITS; visit++) {
		if (visit->place == place)
			return visit;
		oldest = visit->end < oldest->end ? visit : oldest;
	}
	return oldest;
}

/* Its longest wait in that time if it mostly waited, or else its last sample. Returns the wait. */
static const struct past_wait *
find_activity(struct handover *handover, const struct contender *holder, uint64_t from, uint64_t to)
{
	const struct past_wait *longest = NULL;
	uint64_t longest_ns = 0;
	uint64_t waited_ns = 0;

	for (const struct past_wait *wait = holder->waits; wait < holder->waits + KEPT_WAITS;
	     wait++) {
		uint64_t ns = MAX(wait->end, from) - MAX(wait->start, from);

		waited_ns += ns;
		if (ns > longest_ns) {
			longest = wait;
			longest_ns = ns;
		}
	}
	handover->was_blocked =
		longest && (2 * waited_ns >= to - from || holder->sampled_at < from);
	if (handover->was_blocked)
		handover->stack = longest->stack;
	else if (holder->sampled_at >= from)
		handover->stack = holder->sampled_stack;
	return handover->was_blocked ? longest : NULL;
}

static bool serves_clients_elsewhere(const struct contender *thread, uint32_t place)
{
	return thread->client_place && thread->client_place != place;
}

/* A scheduler's threads also wake one another from futexes of their own. But they do so many times
 * for each time that they were woken, or after they have waited for work in epoll. */
static struct handover describe_handover(struct contention *contention, const struct interval *wait,
					 const struct visit *own, const struct contender *waiter,
					 bool is_latch)
{
	struct contender *holder =
		hash_map_get_pointer(&contention->threads, wait->waker.thread_id);
	struct visit *visit = holder ? find_visit(holder, own->place, own->resource) : NULL;
	struct handover handover = { .holder = wait->waker.thread_id };
	const struct past_wait *blocked;
	const struct place *blocked_at;

	if (!holder)
		return handover;
	handover.acquired = visit ? visit->end : 0;
	handover.previous = visit ? visit->handover : 0;
	blocked = find_activity(&handover, holder, MAX(own->start, handover.acquired), wait->end);
	blocked_at = blocked ? place_of(contention, blocked->place) : NULL;
	if (is_latch) {
		handover.is_certain = serves_clients_elsewhere(waiter, own->place) &&
				      serves_clients_elsewhere(holder, own->place);
	} else if (visit) {
		struct place *place = place_of(contention, own->place);

		place->is_mutual = true;
		/* One that only queued for a CPU may be passing on a pool's wake-up. */
		handover.is_certain = handover.stack && own->resource &&
				      visit->resource == own->resource && !place->is_condition;
		handover.is_peer =
			!visit->has_woken_another && !(blocked_at && blocked_at->is_epoll);
		visit->has_woken_another = true;
	}
	handover.is_peer |= handover.is_certain;
	return handover;
}

/* Returns its number. */
static uint64_t keep_handover(struct contention *contention, struct handover handover)
{
	if (!contention->handovers)
		contention->handovers = must_calloc(KEPT_HANDOVERS, sizeof(handover));
	contention->handovers[++contention->handover_count % KEPT_HANDOVERS] = handover;
	return contention->handover_count;
}

/* The handover of the thread that held it halfway through the wait; NULL if that is unknown. */
static const struct handover *find_holder(const struct contention *contention,
					  const struct visit *visit)
{
	uint64_t middle = visit->start + (visit->end - visit->start) / 2;
	uint64_t number = visit->handover;

	for (int step = 0;
	     step < LONGEST_CHAIN && number && contention->handover_count - number < KEPT_HANDOVERS;
	     step++) {
		const struct handover *handover = &contention->handovers[number % KEPT_HANDOVERS];

		if (handover->acquired <= middle)
			return handover;
		number = handover->previous;
	}
	return NULL;
}

static bool has_just_timed_out_at(const struct contender *thread, uint32_t place)
{
	return thread->last_timed_out &&
	       thread->waits[(thread->wait_count - 1) % KEPT_WAITS].place == place;
}

/* A wait for the GIL mostly ends by a timer, so the recorder says who held it at the start. */
static const struct handover *find_named_holder(const struct contention *contention,
						const struct interval *wait,
						struct handover *handover)
{
	const struct contender *holder;

	if (wait->labels > contention->catalog->label_sets.strings.count)
		return NULL;
	catalog_for_each_label(label, contention->catalog, wait->labels) {
		if (!strcmp(label.key, "holder_tid"))
			handover->holder = hash_map_get(&contention->ids_by_tid,
							strtoul(label.value, NULL, 10));
	}
	holder = hash_map_get_pointer(&contention->threads, handover->holder);
	if (!holder)
		return NULL;
	/* With no sample meanwhile, it has hardly run since its last. */
	handover->stack = holder->sampled_stack;
	find_activity(handover, holder, wait->start, wait->end);
	return handover;
}

static void judge_visit(struct contention *contention, struct contender *thread,
			const struct interval *wait, uint32_t number, struct span *span)
{
	enum resource_role role = role_of(contention, wait->resource);
	bool is_lock = span->wait == WAIT_LOCK;
	struct place *place = place_of(contention, number);
	struct visit *visit = visit_to_replace(thread, number);
	uint64_t start = MIN(MAX(wait->start, contention->restarted_at), wait->end);
	struct handover named = { 0 };
	const struct handover *held;

	*visit = (struct visit){ number, is_lock ? wait->resource : 0,
				 has_just_timed_out_at(thread, number) ? visit->start : start,
				 .end = wait->end };
	if (wait->waker.thread_id && !wait->waker.outside && (is_lock || role == ROLE_LATCH))
		visit->handover = keep_handover(
			contention, describe_handover(contention, wait, visit, thread, !is_lock));
	held = find_holder(contention, visit);
	if (role == ROLE_LOCK && !(held && held->stack))
		held = find_named_holder(contention, wait, &named) ?: held;
	place->ns += wait->end - start;
	if (held && held->is_peer) {
		place->held_ns += visit->end - visit->start;
		place->held_count++;
	}
	span->is_contention |= (is_lock && place->takes_lock) || role == ROLE_LOCK;
	if (!place->is_barrier)
		span->is_contention |=
			(held && held->is_certain) ||
			(place->held_count >= LEAST_HANDOVERS && 2 * place->held_ns > place->ns);
	span->is_pooled = place->is_mutual && !span->is_contention;
	if (span->is_contention && held && held->holder != wait->thread_id) {
		span->holder = held->holder;
		span->holder_stack = held->stack;
		span->holder_waits = held->was_blocked;
	}
}

void contention_judge(struct contention *contention, const struct interval *wait, uint32_t place,
		      struct span *span)
{
	struct contender *thread;

	if (!contention->places.count)
		return;
	thread = contender_of(contention, wait->thread_id);
	if (wait->resource && role_of(contention, wait->resource) == ROLE_SOCKET)
		thread->client_place = place ? place : UINT32_MAX;
	else if (place_of(contention, place) && span->wait != WAIT_STOPPED)
		judge_visit(contention, thread, wait, place, span);
	thread->waits[thread->wait_count++ % KEPT_WAITS] =
		(struct past_wait){ wait->start, wait->end, span->stack, place };
	thread->last_timed_out = span->wake_source == WAKE_TIMER;
}

void contention_end_thread(struct contention *contention, uint32_t thread_id)
{
	free(hash_map_get_pointer(&contention->threads, thread_id));
	hash_map_remove(&contention->threads, thread_id);
}

void contention_restart(struct contention *contention, uint64_t time)
{
	if (contention->places.count > MOST_KEPT_PLACES)
		contention_free(contention);
	contention->restarted_at = time;
	hash_map_free(&contention->ids_by_tid);
	vector_for_each(place, &contention->places) {
		place->ns = place->held_ns = place->held_count = 0;
		place->is_mutual = false;
	}
	hash_map_for_each(entry, &contention->threads) {
		struct contender *thread = entry->pointer;

		/* Without this, a latch that is waited for just now would never find its holder. */
		*thread = (struct contender){ .client_place = thread->client_place };
	}
	hash_map_free(&contention->places_by_stack);
	hash_map_free(&contention->resource_roles);
}

void contention_free(struct contention *contention)
{
	vector_free(&contention->places);
	hash_map_free(&contention->places_by_hash);
	hash_map_free(&contention->ids_by_tid);
	hash_map_free(&contention->places_by_stack);
	hash_map_free(&contention->resource_roles);
	hash_map_free_with_pointers(&contention->threads);
	free(contention->handovers);
	*contention = (struct contention){ .catalog = contention->catalog };
}

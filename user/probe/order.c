#include "probe/order.h"

struct chunk_queue {
	struct chunk *first;
	struct chunk *last;
};

static struct chunk *free_chunk(struct chunk *chunk)
{
	struct chunk *next = chunk->next;

	buffer_free(&chunk->items);
	free(chunk);
	return next;
}

void batch_free(struct batch *batch)
{
	while (batch->chunks)
		batch->chunks = free_chunk(batch->chunks);
	free(batch);
}

static struct item *head_of(const struct order *order, size_t heap_index)
{
	const struct chunk *chunk = order->queues.items[order->heap.items[heap_index]].first;

	return (struct item *)(chunk->items.items + chunk->consumed);
}

static void sift_down(struct order *order, size_t index)
{
	size_t *heap = order->heap.items;

	for (size_t child; (child = 2 * index + 1) < order->heap.count; index = child) {
		size_t source = heap[index];

		if (child + 1 < order->heap.count &&
		    head_of(order, child + 1)->time < head_of(order, child)->time)
			child++;
		if (head_of(order, index)->time <= head_of(order, child)->time)
			return;
		heap[index] = heap[child];
		heap[child] = source;
	}
}

static void enqueue(struct order *order, struct chunk *chunk)
{
	struct chunk_queue *queue;

	vector_extend_to(&order->queues, chunk->source + 1);
	queue = &order->queues.items[chunk->source];
	chunk->next = NULL;
	if (queue->first) {
		queue->last->next = chunk;
	} else {
		queue->first = chunk;
		vector_push(&order->heap, chunk->source);
	}
	queue->last = chunk;
}

static void consume_oldest(struct order *order)
{
	struct chunk_queue *queue = &order->queues.items[order->heap.items[0]];

	queue->first->consumed += item_span(head_of(order, 0)->size);
	if (queue->first->consumed == queue->first->items.count)
		queue->first = free_chunk(queue->first);
	if (!queue->first)
		order->heap.items[0] = order->heap.items[--order->heap.count];
	sift_down(order, 0);
}

void order_add(struct order *order, struct batch *batch,
	       void (*deliver)(void *context, const struct item *item), void *context)
{
	while (batch->chunks) {
		struct chunk *chunk = batch->chunks;

		batch->chunks = chunk->next;
		enqueue(order, chunk);
	}
	for (size_t index = order->heap.count; index--;)
		sift_down(order, index);

	while (order->heap.count && head_of(order, 0)->time <= batch->watermark) {
		struct item *oldest = head_of(order, 0);

		oldest->time = GREATER(oldest->time, order->last_time);
		order->last_time = oldest->time;
		deliver(context, oldest);
		consume_oldest(order);
	}
	batch_free(batch);
}

void order_free(struct order *order)
{
	vector_for_each(queue, &order->queues) {
		while (queue->first)
			queue->first = free_chunk(queue->first);
	}
	vector_free(&order->queues);
	vector_free(&order->heap);
}

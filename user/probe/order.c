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

static struct item *head_of(const struct chunk_queue *queue)
{
	return (struct item *)(queue->first->items.items + queue->first->consumed);
}

static void enqueue(struct order *order, struct chunk *chunk)
{
	struct chunk_queue *queue;

	vector_extend_to(&order->queues, chunk->source + 1);
	if (!order->queues.items[chunk->source])
		order->queues.items[chunk->source] = must_calloc(1, sizeof(*queue));
	queue = order->queues.items[chunk->source];
	chunk->next = NULL;
	if (queue->first) {
		queue->last->next = chunk;
	} else {
		queue->first = chunk;
		time_heap_add(&order->heap, head_of(queue)->time, queue);
	}
	queue->last = chunk;
}

static void consume_oldest(struct order *order)
{
	struct chunk_queue *queue = order->heap.items[0].pointer;

	queue->first->consumed += item_span(head_of(queue)->size);
	if (queue->first->consumed == queue->first->items.count)
		queue->first = free_chunk(queue->first);
	time_heap_retime_first(&order->heap, queue->first ? head_of(queue)->time : UINT64_MAX);
}

void order_add(struct order *order, struct batch *batch,
	       void (*deliver)(void *context, const struct item *item), void *context)
{
	while (batch->chunks) {
		struct chunk *chunk = batch->chunks;

		batch->chunks = chunk->next;
		enqueue(order, chunk);
	}
	while (order->heap.count && time_heap_first_time(&order->heap) <= batch->watermark) {
		struct item *oldest = head_of(order->heap.items[0].pointer);

		oldest->time = MAX(oldest->time, order->last_time);
		order->last_time = oldest->time;
		deliver(context, oldest);
		consume_oldest(order);
	}
	batch_free(batch);
}

void order_free(struct order *order)
{
	vector_for_each(queue, &order->queues) {
		while (*queue && (*queue)->first)
			(*queue)->first = free_chunk((*queue)->first);
		free(*queue);
	}
	vector_free(&order->queues);
	vector_free(&order->heap);
}

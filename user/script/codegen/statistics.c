#include "script/codegen/generator.h"
#include "script/runtime/statistic.h"

#define PART_OF(statistic, field) \
	location_within(statistic, offsetof(struct script_statistic, field), sizeof(uint64_t))

static struct location buckets_of(struct location statistic)
{
	return location_within(statistic, sizeof(struct script_statistic),
			       statistic.bytes - sizeof(struct script_statistic));
}

/* Turns the bucket index in R0 into an address in R2. */
static void address_bucket(struct generator *generator, const struct ir_histogram *shape,
			   struct location statistic, label_t outside)
{
	struct code *code = generator->code;

	emit_jump_if(code, BPF_JGE, R0, (int32_t)shape->bucket_count, outside);
	emit_operation_with(code, BPF_LSH, R0, 3);
	load_address(generator, R2, buckets_of(statistic));
	emit_operation(code, BPF_ADD, R2, R0);
}

void generate_sample(struct generator *generator, const struct ir_variable *variable,
		     struct location statistic, struct location sample)
{
	const struct ir_histogram *shape = &variable->histogram;
	struct code *code = generator->code;
	label_t counted = new_label(generator);

	if (shape->kind != HISTOGRAM_NONE) {
		load_number(generator, R1, sample);
		emit_number(code, R2, shape->low);
		emit_number(code, R3, shape->kind == HISTOGRAM_LINEAR ? shape->width : 0);
		emit_number(code, R4, shape->bucket_count);
		call_routine(generator, "script_bucket");
		address_bucket(generator, shape, statistic, counted);
		emit_number(code, R1, 1);
		emit_atomic(code, BPF_ADD, R2, 0, R1);
	}
	code_bind_label(code, counted);
	load_address(generator, R1, statistic);
	load_number(generator, R2, sample);
	emit_number(code, R3, variable->needs_variance);
	call_routine(generator, "script_sample");
}

static void decode_extreme(struct generator *generator, struct location extreme, uint64_t code)
{
	load_number(generator, R0, extreme);
	emit_number(generator->code, R1, (int64_t)code);
	emit_operation(generator->code, BPF_XOR, R0, R1);
}

void extract_from(struct generator *generator, struct location statistic,
		  enum ir_extractor extractor)
{
	switch (extractor) {
	case EXTRACT_SUM:
		load_number(generator, R0, PART_OF(statistic, sum));
		break;
	case EXTRACT_MIN:
		decode_extreme(generator, PART_OF(statistic, min), STATISTIC_MIN_MASK);
		break;
	case EXTRACT_MAX:
		decode_extreme(generator, PART_OF(statistic, max), STATISTIC_MAX_MASK);
		break;
	case EXTRACT_AVERAGE:
		load_number(generator, R0, PART_OF(statistic, sum));
		load_number(generator, R1, PART_OF(statistic, count));
		generate_signed_division(generator, OP_DIVIDE);
		break;
	case EXTRACT_VARIANCE:
		load_address(generator, R1, statistic);
		call_routine(generator, "script_variance");
		break;
	default:
		load_number(generator, R0, PART_OF(statistic, count));
		break;
	}
}

static struct location find_samples(struct generator *generator, const struct global_plan *global,
				    struct location key, label_t empty)
{
	struct location statistic;

	guard(generator, global);
	statistic = find_value(generator, global, key, empty);
	jump_if_value(generator, BPF_JEQ, PART_OF(statistic, count), 0, empty);
	return statistic;
}

void generate_extraction(struct generator *generator, const struct ir_node *node)
{
	const struct ir_node *source = node->operands[0];
	const struct global_plan *global = plan_of(generator, source->variable);
	struct location key = generate_key(generator, global, source->operands, source->count);
	bool is_bucket = node->extractor == EXTRACT_BUCKET;
	struct location index =
		is_bucket ? evaluate(generator, node->operands[1]) : number_location(0);
	struct code *code = generator->code;
	label_t empty = new_label(generator);
	label_t done = new_label(generator);
	struct location statistic = find_samples(generator, global, key, empty);

	if (is_bucket) {
		label_t outside = new_label(generator);

		load_number(generator, R0, index);
		address_bucket(generator, &source->variable->histogram, statistic, outside);
		emit_load(code, BPF_DW, R0, R2, 0);
		emit_jump(code, done);
		code_bind_label(code, outside);
		raise_error(generator, node, BAD_BUCKET_MESSAGE);
	} else {
		extract_from(generator, statistic, node->extractor);
		emit_jump(code, done);
	}
	code_bind_label(code, empty);
	if (extractor_needs_samples(node->extractor))
		raise_error(generator, node, EMPTY_STATISTIC_MESSAGE);
	emit_number(code, R0, 0);
	code_bind_label(code, done);
}

struct location generate_buckets(struct generator *generator, const struct ir_node *source)
{
	const struct global_plan *global = plan_of(generator, source->variable);
	struct location key = generate_key(generator, global, source->operands, source->count);
	label_t empty = new_label(generator);
	label_t done = new_label(generator);
	struct location buckets = buckets_of(find_samples(generator, global, key, empty));
	struct location copy = new_temporary(generator, buckets.bytes);

	copy_words(generator, copy, buckets);
	emit_jump(generator->code, done);
	code_bind_label(generator->code, empty);
	raise_error(generator, source, EMPTY_STATISTIC_MESSAGE);
	code_bind_label(generator->code, done);
	return copy;
}

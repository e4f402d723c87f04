/* The script compiler's front end, on the machine that lang_fixture.c makes up. */
#include "lang_fixture.h"
#include "unit.h"

#define assert_compiles_to(script, expected) assert_string_equal(compiled(script), expected)

static void assert_has(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("expected \"%s\" in:\n%s", part, text);
}

static void assert_expression(const char *expression, const char *tree)
{
	AUTO_FREE char *script =
		must_format("global a = 1, b = 1, c = 1, s = \"\", m; probe begin { m[1] = 1 }"
			    "probe call(\"read\") { print(%s) }",
			    expression);
	AUTO_FREE char *expected = must_format("' %s)\n", tree);

	assert_has(compiled(script), expected);
}

TEST(lang_operators_bind_as_in_systemtap)
{
	assert_expression("a + b * c", "(+ a (* b c))");
	assert_expression("a - b - c", "(- (- a b) c)");
	assert_expression("a << b + c", "(<< a (+ b c))");
	assert_expression("a < b == c", "(== (< a b) c)");
	assert_expression("a == b < c", "(< (== a b) c)");
	assert_expression("a & b == c", "(& a (== b c))");
	assert_expression("a | b ^ c & a", "(| a (^ b (& c a)))");
	assert_expression("a == b in m & c", "(& (in (== a b)) c)");
	assert_expression("s . s == s", "(== (. s s) s)");
	assert_expression("a || b && c", "(if a 1 (!= 0 (if b (!= 0 c) 0)))");
	assert_expression("a ? b : c ? 2 : 3", "(if a b (if c 2 3))");
	assert_expression("a = b += c", "(= a (+= b c))");
	assert_expression("-a * !b + ~c", "(+ (* (- 0 a) (== 0 b)) (^ c -1))");
	assert_expression("a++ + --b", "(+ (- (+= a 1) 1) (-= b 1))");
	assert_expression("s !~ \"x\"", "(== (match s) 0)");
	assert_expression("[*] in m", "(in _)");
}

TEST(lang_a_statement_of_and_or_or_is_a_branch)
{
	assert_compiles_to("probe begin { tid() && exit() }", "begin (if (tid) (exit) _)\n");
	assert_compiles_to("probe begin { tid() || exit() }", "begin (if (tid) (do) (exit))\n");
}

TEST(lang_literals_are_read_as_in_c)
{
	assert_expression("010 + 0x10", "24");
	assert_expression("18446744073709551615", "-1");
	assert_expression("-9223372036854775808", "-9223372036854775808");
	assert_expression("\"a\\x42\\103\" /* c */ \"\\\"\\\\#\"", "'aBC\"\\#'");
}

TEST(lang_members_become_loads_at_their_offsets)
{
	assert_expression("$fd", "(>> (<< $1 32) 32)");
	assert_expression("$node->next->size", "(loads4 (+ (loadu8 (+ $0 8)) 4))");
	assert_expression("$node->slots[a]", "(loads4 (+ (+ $0 16) (* a 4)))");
	assert_expression("$node->color", "(>>> (<< (loadu1 (+ $0 32)) 59) 62)");
	assert_expression("&@cast(0, \"node\")->slots[2]", "24");
	assert_expression("&@cast(0, \"node\")[1]", "40");
	assert_expression("@defined($node->nope) + 2 * @defined($node->size)", "2");
	assert_expression("@defined($nope) ? $nope : 7", "7");
	assert_expression("$$parms", "(sprintf 'node=%x fd=%x' $0 (>> (<< $1 32) 32))");
	assert_has(compiled("function f(p) { return &@cast(p, \"node\") }"
			    "probe begin { n = f(1)->next; print(n->size) }"),
		   "(do (= n (loadu8 (+ (f 1) 8))) (printf '%d' (loads4 (+ n 4))))");
}

TEST(lang_types_flow_through_the_whole_script)
{
	assert_compiles_to("global a, s function same(x) { return x }"
			   "probe end { foreach ([k, n] in a) print(k, n, a[k, n], @sum(s)) }"
			   "probe begin { a[same(\"x\"), 1] = same(\"\"); s <<< 1 }",
			   "global a[string][long]:string\n"
			   "global s:statistic\n"
			   "same:string (return x)\n"
			   "end (foreach (printf '%s%d%s%d' k n (a[] k n) (extract s)) _ _ _)\n"
			   "begin (do (= (a[] (same 'x') 1) (same '')) (<<<= s 1))\n");
}

TEST(lang_dead_code_goes_but_what_may_fail_on_purpose_stays)
{
	assert_has(compiled("probe begin { x = $nope; y = x; y = \"s\"; z = peek(0) }"),
		   "^\nbegin (do)\n");
	assert_compiles_to("probe a = begin { offered = $nope } probe a {}", "a (do)\n");
	assert_compiles_to("probe begin { x = 1 / 0 }", "begin (/ 1 0)\n");
	assert_compiles_to("probe begin { peek(0) }", "begin (loadu8 0)\n");
	assert_compiles_to("probe begin { try { x = peek(0) } catch { exit() } }",
			   "begin (try (loadu8 0) (exit))\n");
	assert_has(compiled("probe begin { while (1) i++ }"), "begin (loop 1 (do) _)\n");
}

TEST(lang_points_that_differ_in_literals_share_a_handler)
{
	assert_compiles_to("probe io.* { print(name) }",
			   "io.read #0='r' io.write #0='w' (do (= name #0) (printf '%s' name))\n");
	assert_compiles_to("probe io.read, io.read { exit() }", "io.read (exit)\nio.read (exit)\n");
}

TEST(lang_aliases_run_around_the_body)
{
	assert_compiles_to(
		"probe a = b { print(2) } probe b = begin { print(1) }"
		"probe c += a { print(4) } probe c { print(3) }",
		"c (do (printf '%d' 1) (printf '%d' 2) (printf '%d' 3) (printf '%d' 4))\n");
	assert_compiles_to("probe my = io.{read,write} {} probe my.return { print($return) }",
			   "my.return my.return (printf '%d' $9)\n");
	assert_compiles_to("probe nope ?, begin !, end { exit() }", "begin (exit)\n");
	assert_compiles_to("probe io.{nope ?, write !, read} { exit() }", "io.write (exit)\n");
	assert_has(compiled("probe io.** { exit() }"), "io.read io.write (exit)");
	assert_has(compiled("global on = 1 probe begin if (on) { exit() }"),
		   "(do (if (== 0 on) (return _) _) (exit))");
	assert_has(compiled("probe io.seek, begin { exit() }"), "this machine has no io.seek");
}

TEST(lang_a_prologue_of_the_library_leaves_the_scripts_globals_alone)
{
	assert_compiles_to("global name probe io.read { print(name++) }",
			   "global name:long\nio.read (printf '%d' (- (+= name 1) 1))\n");
}

TEST(lang_entry_values_are_saved_by_thread_and_depth)
{
	const char *program =
		compiled("probe call(\"read\").return { print(@entry($node)->size, $node) }");

	assert_has(program, "1)) (= (@entry[] @call @depth) $0))\n");
	assert_has(program, "(printf '%d%d' (loads4 (+ @entry$node 4)) @entry$node)");
	assert_has(compiled("probe io.read.return { print(@entry(size)) }"),
		   "1)) (= (@entry[] @call @depth) (loads4 (+ $0 4))))\n");
}

TEST(lang_overloads_are_chosen_by_count_then_tried_in_order)
{
	assert_has(
		compiled("function f(x):2 { return 2 } function f() { return 0 }"
			 "function f(x):1 { if (x) next; return 1 } probe begin { print(f(5)) }"),
		"f:long (do (if x (return (f x)) _) (return 1))\nf:long (return 2)\n");
	assert_has(compiled("function f() { next } function f() { exit() } probe begin { f() }"),
		   "f:none (do (f) (return _))");
}

TEST(lang_macros_conditionals_and_arguments_expand)
{
	char *arguments[] = { "end", "1+2", NULL };

	assert_compiles_to(
		"@define add(a, b) %( @twice(@a) + @b %) probe begin { print(@add(1, @add(2, 3))) }",
		"begin (printf '%d' 9)\n");
	assert_string_equal(compiled_with("probe $1 { print($2, @2, $#, @#) }", arguments),
			    "end (printf '%d%s%d%s' 3 '1+2' 2 '2')\n");
	assert_expression("%( kernel_v > \"6.9\" && kernel_v == \"6.12.*\" %? 1 %: 2 %)", "1");
	assert_expression("%( arch == \"arm*\" || CONFIG_HZ > 100 %? 1 %: 2 %)", "1");
	assert_expression("%( $# > 0 %? $1 %: %( guru_mode == 0 %? 3 %: %{ c %} %) %)", "3");
}

TEST(lang_unread_globals_are_printed_at_the_end)
{
	assert_has(
		compiled("global a probe begin { a[\"x\", 2]++ }"),
		"end (foreach (printf 'a[\"%s\",%d]=%d\\x0a' __key0 __key1 (a[] __key0 __key1))");
	assert_null(strstr(compiled("global g probe begin { if (g++) exit() }"), "end"));
}

TEST(lang_presets_take_the_type_of_their_global)
{
	const char *script = "global n = 1, s probe begin { print(n, s . \"\") }";

	assert_has(compiled_with(script, (char *[]){ "n=-0x10", "s=5", NULL }),
		   "global n:long=-16\nglobal s:string='5'\n");
	assert_has(compiled_with(script, (char *[]){ "n=x", NULL }),
		   "uses this global as a number");
	assert_has(compiled_with(script, (char *[]){ "nn=1", NULL }), "did you mean n?");
}

TEST(lang_listing_shows_names_and_variables)
{
	assert_string_equal(listed("io.*", false), "io.read\nio.write\n");
	assert_string_equal(listed("io.read", true),
			    "io.read name:string size:long $node:struct node* $fd:int\n");
}

TEST(lang_an_error_shows_its_line_and_column_whatever_the_line_endings)
{
	static const char expected[] = "t:2:14: unknown function strlne\n"
				       "    print(\"é\" . strlne())\n"
				       "                ^\n"
				       "  did you mean strlen?";

	assert_compiles_to("probe begin {\n\tprint(\"é\" . strlne())\n}", expected);
	assert_compiles_to("probe begin { # a\r\tprint(\"é\" . strlne())\r}", expected);
	assert_compiles_to("\xef\xbb\xbfprobe begin {\r\n\tprint(\"é\" . strlne())\r\n}\r\n",
			   expected);
}

TEST(lang_mistakes_are_named)
{
	static const char *const cases[][2] = {
		{ "", "has no probes" },
		{ "probe nope ? {}", "no probes left" },
		{ "probe begni {}", "did you mean begin?" },
		{ "probe io.raed.return {}", "did you mean io.read.return?" },
		{ "probe a = a {} probe a {}", "it stands for a, which is unknown" },
		{ "probe begin { %{ x %} }", "1:15: embedded C is not supported" },
		{ "function f() %{ x %}", "embedded C is not supported" },
		{ "probe io.read { $fd = 1 }", "guru mode" },
		{ "probe begin { mdelay(1) }", "guru mode" },
		{ "probe io.read { print($local) }", "DWARF variables" },
		{ "probe io.read { print($nod) }", "did you mean $node?" },
		{ "probe io.read { print($node->sise) }", "did you mean size?" },
		{ "probe io.read { print($fd->size) }", "has a plain int" },
		{ "probe io.read { print(lost) }", "1:7: io.read needs what this kernel lacks" },
		{ "probe io.read { print(siez + 1) }", "never set\n" },
		{ "global count probe begin { cuont++ }", "does nothing\n" },
		{ "probe begin { print(@entry(1)) }", ".return probe" },
		{ "probe begin { print(@cuont(x)) }", "did you mean @count?" },
		{ "probe begin { x = 1; x = \"s\"; print(x) }", "1:26: type mismatch" },
		{ "probe begin { print(peek(\"s\")) }", "1:26: type mismatch" },
		{ "probe begin { print(x) }", "nothing shows whether x" },
		{ "probe begin { print(exit()) }", "gives no value" },
		{ "function f() {} probe begin { print(f()) }", "f() returns no value" },
		{ "probe begin { strlen() }", "must be 1, not 0" },
		{ "probe begin { a[1] = 2 }", "declare it with `global a`" },
		{ "probe begin { s <<< 2 }", "declare it with `global s`" },
		{ "global a probe begin { a[1] = a[1, 2] }", "2 keys here, but 1 key at t:1:24" },
		{ "global s probe begin { s <<< 1; print(s) }", "s is a statistic" },
		{ "global s probe end { print(@hist_linear(s, 0, 126, 1)) }",
		  "more than 128 buckets" },
		{ "global s probe end { print(@hist_linear(s, 0, 9, 0)) }", "width > 0" },
		{ "global a function f() { delete a } probe end { foreach (k in a) f() }",
		  "inside a foreach" },
		{ "probe begin { printf(\"%lld\", 1) }", "bad conversion %ll" },
		{ "probe begin { printf(\"%*d\", 1) }", "needs 2 values, but is given 1" },
		{ "probe begin { printf(\"%s\", 1) }", "expected a string" },
		{ "probe begin { print(\"\" =~ \"(\") }", "bad regular expression" },
		{ "probe begin { print($1) }", "needs argument 1" },
		{ "probe begin { break }", "outside any loop" },
		{ "probe begin { print(\"x) }", "1:21: this string is never closed" },
		{ "probe begin { if (1) { }", "1:13: this { is never closed" },
		{ "probe begin { print(18446744073709551616) }", "does not fit" },
		{ "probe begin { print(09) }", "not a number" },
		{ "@define m %( @m %) probe begin { @m }", "uses itself" },
		{ "global a, a", "declared twice" },
	};

	for (size_t index = 0; index < ARRAY_LENGTH(cases); index++)
		assert_has(compiled(cases[index][0]), cases[index][1]);
}

static const char *compiled_repeating(const char *head, const char *part, size_t count)
{
	AUTO_BUFFER struct buffer script = { 0 };

	buffer_printf(&script, "%s", head);
	while (count--)
		buffer_append(&script, part, strlen(part));
	return compiled(buffer_text(&script));
}

TEST(lang_size_and_nesting_are_bounded)
{
	static const char *const nested[] = { "(", "{", "- ", "if (1) ", "x + ", "f(", "x->y" };
	AUTO_BUFFER struct buffer doubling = { 0 };

	for (size_t index = 0; index < ARRAY_LENGTH(nested); index++)
		assert_has(compiled_repeating("probe begin { ", nested[index], 50000),
			   "nested too deeply");
	assert_has(compiled_repeating("probe ", "{", 50000), "nested too deeply");
	assert_has(compiled_repeating("probe a", ".{a,b}", 14), "at most 4096");
	assert_has(compiled_repeating("", " ", MAX_SCRIPT_BYTES + 1), "the limit is 1048576 bytes");
	buffer_printf(&doubling, "@define m0 %%( %%)");
	for (int level = 1; level < 64; level++)
		buffer_printf(&doubling, "@define m%d %%( @m%d @m%d %%)", level, level - 1,
			      level - 1);
	assert_has(compiled_repeating(buffer_text(&doubling), " @m63", 1), "tokens");
}

#include "base/command_mask.h"

#include <ctype.h>

#include "base/secret_names.h"
#include "base/shell_tokens.h"
#include "base/text.h"

enum {
	/* Quoting can lengthen a command. In bytes, this is half of a capture's string limit. */
	GROWN_MAX_CHARACTERS = 4096,
	ISSUED_TOKEN_MIN_LENGTH = 20,
};

/* Programs that take a secret under a name that does not say so. */
static const struct client {
	const char *programs;
	/* Its short options that take a secret, and the flags that may be bundled before them. */
	const char *letters;
	const char *flags;
	const char *long_options;
	bool has_secret_operands;
} clients[] = {
	{ .programs = "mysql* mariadb* mycli mydumper myloader",
	  .letters = "p",
	  .flags = "ABCEGHLNUXbcefinqrstvw" },
	{ .programs = "mongo* cqlsh cypher-shell beeline rabbitmqadmin twine", .letters = "p" },
	{ .programs = "redis-* valkey-* keydb-* memtier_benchmark", .letters = "a", .flags = "c" },
	{ .programs = "sqlcmd bcp osql tsql ipmitool mosquitto_*", .letters = "P" },
	{ .programs = "influx", .letters = "pt" },
	{ .programs = "sqlplus sqlldr rman expdp impdp AUTH", .has_secret_operands = true },
	{ .programs = "curl",
	  .letters = "uUbE",
	  .flags = "012346BGIJLNORSZafgijklnpqsv#",
	  .long_options = "--user --proxy-user --cert --proxy-cert" },
	{ .programs = "http https xh hey", .letters = "a" },
	{ .programs = "ab", .letters = "ACP" },
	{ .programs = "lftp etcdctl", .letters = "u", .long_options = "--user" },
	{ .programs = "smbclient smbget smbcacls rpcclient",
	  .letters = "U",
	  .long_options = "--user" },
	{ .programs = "ldap*", .letters = "was", .flags = "LZvx" },
	{ .programs = "snmp*", .letters = "cAX" },
	/* As in docker login, podman login, az login and oc login. */
	{ .programs = "login sshpass useradd usermod", .letters = "p" },
	{ .programs = "kubectl oc", .long_options = "--from-literal" },
	{ .programs = "ssh-keygen", .letters = "NP", .flags = "pq" },
	{ .programs = "openssl", .letters = "kK" },
	{ .programs = "zip unzip", .letters = "P", .flags = "ejoqr" },
	{ .programs = "7z 7z[arz] rar unrar", .letters = "p" },
	{ .programs = "htpasswd mkpasswd wpa_passphrase add_user change_password unseal "
		      "SETUSER setuser",
	  .has_secret_operands = true },
};

_Static_assert(ARRAY_LENGTH(clients) <= 32, "each has a bit");

/* Prefixes of well-known services' tokens; eyJ starts a JWT. */
static const char *const issued_token_prefixes[] = {
	"ghp_",  "gho_", "ghs_",     "ghu_",     "github_pat_", "glpat-", "xoxb-",
	"xoxp-", "sk-",  "sk_live_", "sk_test_", "AKIA",        "ASIA",   "AIza",
	"hf_",   "hvs.", "npm_",     "pypi-",    "eyJ",
};

/* What follows one of these in a word is a secret. */
static const char *const secret_preambles[] = { "PRIVATE KEY-----", "hooks.slack.com/",
						"/api/webhooks/", "api.telegram.org/bot" };

/* With these options, the X of `echo X | PROGRAM` is a secret. */
static const char *const readers_of_secrets[] = {
	"password-stdin", "passphrase-fd", "with-token", "chpasswd", "sudo -S", "--stdin", "kinit",
};

enum expectation {
	EXPECT_ANYTHING,
	/* After --password. */
	EXPECT_VALUE,
	/* After AUTH, or "Authorization:" in a title: a word that is no option. */
	EXPECT_OPERAND,
	EXPECT_SCRIPT,
};

/* Parser state for one simple command. With wrappers such as sudo, any word may be the program. */
struct simple_command {
	size_t words;
	uint32_t clients;
	enum expectation expected;
	bool has_secret_operands;
	char shell[8];
};

static void mask_text(struct buffer *out, const char *text, bool is_script, int depth);

static void mask_from(struct buffer *word, size_t offset)
{
	if (offset >= word->count)
		return;
	word->count = offset;
	buffer_printf(word, SECRET_MASK);
}

/* The length of the USER:PASSWORD@ prefix of an address. Either part may be the secret. */
static size_t credentials_length(const char *text, size_t length)
{
	size_t user = strcspn(text, ":/@ \t\n");
	const char *at = memrchr(text, '@', length);
	const char *port = text + user + 1;

	if (user >= length || text[user] == '/' || *text == '[')
		return 0;
	if (text[user] == ':' && port[strspn(port, "0123456789")] == '/')
		return 0;
	if (at)
		return at - text;
	/* The command line may have been cut before the @. */
	return !text[length] && text_ends_with(text, "…") ? length : 0;
}

static size_t issued_token_length(const char *text)
{
	for (size_t index = 0; index < ARRAY_LENGTH(issued_token_prefixes); index++) {
		size_t length = text_starts_with(text, issued_token_prefixes[index])
					? strspn(text, SECRET_NAME_CHARACTERS)
					: 0;

		if (length >= ISSUED_TOKEN_MIN_LENGTH || (length && !strcmp(text + length, "…")))
			return length;
	}
	return 0;
}

/* Masks credentials in URLs, and tokens with a known format. */
static void mask_shapes(struct buffer *word)
{
	struct buffer masked = { 0 };
	const char *text = buffer_text(word);
	const char *blank = text;
	bool has_at = false;

	for (const char *next = text; *next;) {
		bool has_scheme = next - text >= 3 && text_starts_with(next - 3, "://");
		bool starts_value = next == text || strchr(" \t\n=\"'", next[-1]);
		size_t length = 0;

		if (next >= blank) {
			blank = next + MAX(strcspn(next, " \t\n"), 1);
			has_at = memchr(next, '@', blank - next);
		}
		if (has_scheme || (has_at && starts_value && next[strcspn(next, "=:@")] == ':'))
			length = credentials_length(next, blank - next);
		if (!length && (next == text || !isalnum((uint8_t)next[-1])))
			length = issued_token_length(next);
		if (length)
			buffer_printf(&masked, SECRET_MASK);
		else
			vector_push(&masked, *next);
		next += MAX(length, 1);
	}
	buffer_free(word);
	*word = masked;
}

static void mask_nested(struct buffer *word, int depth)
{
	struct buffer masked = { 0 };

	if (depth < SHELL_MAX_NESTING)
		mask_text(&masked, buffer_text(word), true, depth + 1);
	else
		buffer_printf(&masked, SECRET_MASK);
	buffer_free(word);
	*word = masked;
}

/* The end of a named value is unknown, so mask the rest of the word. */
static void mask_named_value(struct buffer *word)
{
	const char *value = secret_find_value(buffer_text(word), "=:");

	if (value)
		mask_from(word, value - buffer_text(word));
	/* As in PASSWORD('X') and <password>X</password>, but not d.keys() or make-key >log. */
	value = secret_find_value(buffer_text(word), "(>");
	if (value && (value[-1] == '(' ? strspn(value, "'\"") : !!strstr(value, "</")))
		mask_from(word, value - buffer_text(word));
}

static void mask_inside(struct buffer *word, int depth)
{
	/* Outside a URL, token:a@b is a name and its value, and no user at a host. */
	if (!strstr(buffer_text(word), "://"))
		mask_named_value(word);
	mask_shapes(word);
	mask_named_value(word);
	for (size_t index = 0; index < ARRAY_LENGTH(secret_preambles); index++) {
		const char *value = strstr(buffer_text(word), secret_preambles[index]);

		if (value)
			mask_from(word,
				  value - buffer_text(word) + strlen(secret_preambles[index]));
	}
	if (strpbrk(buffer_text(word), " \t\n"))
		mask_nested(word, depth);
}

/* The offset of the secret in an option, or 0. The option's length if the next word is the
 * secret. */
static size_t client_secret_offset(const struct client *client, const char *option)
{
	size_t name_length = strcspn(option, "=");
	size_t letter = 1 + (client->flags ? strspn(option + 1, client->flags) : 0);

	if (option[1] == '-') {
		AUTO_FREE char *name = must_format("%.*s", (int)name_length, option);

		return client->long_options && text_is_among(name, client->long_options)
			       ? name_length + (option[name_length] == '=')
			       : 0;
	}
	return client->letters && option[letter] && strchr(client->letters, option[letter])
		       ? letter + 1
		       : 0;
}

static void mask_option(struct simple_command *command, struct buffer *word)
{
	const char *option = buffer_text(word);
	bool is_bare_name = !option[strspn(option, SECRET_NAME_CHARACTERS)];

	/* A compiler's -DHAVE_KEY and -lsecret take no value. Go's and Java's -password do. */
	if (is_bare_name && !text_is_among(option, "-[DUWfl]*") &&
	    secret_is_named(option, word->count))
		command->expected = EXPECT_VALUE;
	if (shell_takes_script(command->shell, option))
		command->expected = EXPECT_SCRIPT;
	for (size_t index = 0; index < ARRAY_LENGTH(clients); index++) {
		size_t offset = command->clients >> index & 1
					? client_secret_offset(&clients[index], option)
					: 0;

		if (offset == word->count)
			command->expected = EXPECT_VALUE;
		else if (offset)
			mask_from(word, offset);
		option = buffer_text(word);
	}
}

/* As in AUTH X, config set requirepass X and IDENTIFIED BY X. A lone "key" is too common. */
static bool introduces_secret(const char *operand)
{
	/* npm has the registry in front of the name. */
	const char *word = strstr(operand, ":_") ? strstr(operand, ":_") + 1 : operand;
	size_t length = strspn(word, SECRET_NAME_CHARACTERS);
	const char *dot = memrchr(word, '.', length);
	const char *name = dot ? dot : word;

	if (word[length] && strcmp(word + length, ":") != 0)
		return false;
	return !strcasecmp(word, "auth") || !strcasecmp(word, "identified") ||
	       (strlen(word) > strlen("pass") && secret_is_named(name, word + length - name));
}

/* Also in ProxyCommand=sshpass and --exec=mysql. */
static void note_program(struct simple_command *command, const char *word, bool echoes_secrets)
{
	const char *equals = strrchr(word, '=');
	const char *program = text_base_name(equals ? equals + 1 : word);

	for (size_t index = 0; index < ARRAY_LENGTH(clients); index++) {
		if (text_is_among(program, clients[index].programs)) {
			command->clients |= 1U << index;
			command->has_secret_operands |= clients[index].has_secret_operands;
		}
	}
	if (shell_takes_script(program, "-c"))
		strncpy(command->shell, program, sizeof(command->shell) - 1);
	command->has_secret_operands |= echoes_secrets && text_is_among(program, "echo printf");
}

static void note_operand(struct simple_command *command, const char *word)
{
	/* A process title has lost the quotes that would show where a header ends. */
	if (introduces_secret(word) && command->words && text_ends_with(word, ":"))
		command->has_secret_operands = true;
	else if (introduces_secret(word) && (command->words || !strcmp(word, "Bearer")))
		command->expected = EXPECT_OPERAND;
}

static void mask_word(struct simple_command *command, struct buffer *word, bool echoes_secrets,
		      int depth)
{
	const char *text = buffer_text(word);
	enum expectation expected = command->expected;
	bool is_option = *text == '-';
	bool is_long_option = text_starts_with(text, "--") &&
			      strchr("=", text[strspn(text, "abcdefghijklmnopqrstuvwxyz-")]);

	if (expected == EXPECT_OPERAND && text_is_among(text, "= [Bb][Yy]"))
		return;
	command->expected = EXPECT_ANYTHING;
	if (expected == EXPECT_SCRIPT && !is_option) {
		mask_nested(word, depth);
	} else if ((expected == EXPECT_VALUE && !is_long_option) ||
		   ((expected == EXPECT_OPERAND || command->has_secret_operands) && !is_option)) {
		if (text_is_among(text, "Bearer Basic"))
			command->expected = EXPECT_OPERAND;
		mask_from(word, 0);
	} else {
		if (!is_option || !command->words)
			note_program(command, text, echoes_secrets);
		if (is_option)
			mask_option(command, word);
		else
			note_operand(command, text);
		mask_inside(word, depth);
	}
	command->words++;
}

/* The mask alone does not need quoting. */
static void append_masked_word(struct buffer *out, const char *word)
{
	if (word[strspn(word, SECRET_NAME_CHARACTERS "%+,/:=@*")])
		text_append_shell_word(out, word);
	else
		buffer_printf(out, "%s", word);
}

static bool reads_secrets(const char *script)
{
	for (size_t index = 0; index < ARRAY_LENGTH(readers_of_secrets); index++) {
		if (strstr(script, readers_of_secrets[index]))
			return true;
	}
	return false;
}

static void mask_text(struct buffer *out, const char *text, bool is_script, int depth)
{
	struct shell_token token = { .end = text, .in_script = is_script };
	bool feeds_secrets = is_script && reads_secrets(text);
	struct simple_command command = { 0 };
	AUTO_BUFFER struct buffer word = { 0 };

	while (shell_token_next(&token)) {
		const char *value = buffer_text(&token.value);

		word.count = 0;
		buffer_printf(&word, "%s", value);
		if (token.kind == SHELL_WORD)
			mask_word(&command, &word, feeds_secrets, depth);
		else if (token.kind == SHELL_SEPARATOR)
			command = (struct simple_command){ 0 };
		else if (feeds_secrets && !strcmp(value, "<<<"))
			command.expected = EXPECT_VALUE;
		if (!strcmp(buffer_text(&word), value)) {
			buffer_append(out, token.gap, token.end - token.gap);
			continue;
		}
		buffer_append(out, token.gap, token.start - token.gap);
		append_masked_word(out, buffer_text(&word));
		/* As in TOKEN=$(echo X). */
		if (is_script && *token.end == '(' && text_ends_with(value, "$"))
			token.end += strcspn(token.end, ")") + !!strchr(token.end, ')');
	}
	buffer_printf(out, "%s", token.gap);
	buffer_free(&token.value);
}

static char *mask(const char *text, bool is_script)
{
	struct buffer masked = { 0 };

	mask_text(&masked, text, is_script, 0);
	if (masked.count > 2 * strlen(text))
		text_limit_characters(&masked, GROWN_MAX_CHARACTERS);
	return buffer_text(&masked);
}

char *command_mask(const char *command)
{
	return mask(command, false);
}

char *command_mask_script(const char *script)
{
	return mask(script, true);
}
